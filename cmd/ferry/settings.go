package main

import (
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"github.com/ferryhook/ferry/cmd/ferry/cli"
	"github.com/ferryhook/ferry/delivery"
	"github.com/ferryhook/ferry/internal/egress"
	"github.com/ferryhook/ferry/store"
	"github.com/ferryhook/ferry/web"
)

// settings is what serve and dev have in common.
type settings struct {
	APIKey        string         `name:"api-key" env:"FERRY_API_KEY" help:"The admin key, 24 characters or more."`
	SecretKey     string         `env:"FERRY_SECRET_KEY" help:"Base64 of 32 bytes; encrypts stored secrets. In a comma-separated list, the first encrypts."`
	Listen        string         `env:"FERRY_LISTEN" default:"127.0.0.1:8080" help:"The address of the API, pages, health checks and metrics."`
	PublicURL     string         `env:"FERRY_PUBLIC_URL" help:"The base of portal links; http:// and the listen address by default."`
	AllowNetworks []string       `env:"FERRY_ALLOW_NETWORKS" blank:"ok" placeholder:"CIDR" help:"Networks that may be called although not public, also over plain http."`
	AllowHTTP     bool           `env:"FERRY_ALLOW_HTTP" help:"Allow plain http to public hosts."`
	CAFile        string         `name:"ca-file" env:"FERRY_CA_FILE" help:"A PEM file of extra root certificates."`
	ProxyURL      string         `env:"FERRY_PROXY_URL" help:"An http or https egress proxy."`
	ProxyResolves bool           `env:"FERRY_PROXY_RESOLVES" help:"Give the proxy host names instead of checked addresses."`
	UserAgent     string         `env:"FERRY_USER_AGENT" blank:"ok" help:"Replaces Ferry/<version> in requests."`
	Sources       string         `env:"FERRY_SOURCES" blank:"ok" placeholder:"URLS" help:"Further Postgres databases to take events from, separated by white space."`
	Retention     store.Duration `env:"FERRY_RETENTION" default:"720h" help:"How long finished events and their logs are kept."`
	ProductName   string         `env:"FERRY_PRODUCT_NAME" help:"The name that the portal and mail carry."`
	SMTPURL       string         `name:"smtp-url" env:"FERRY_SMTP_URL" blank:"ok" help:"A mail server, as smtp://user:password@host:587 or smtps://…; turns mail to tenants on."`
	MailFrom      string         `env:"FERRY_MAIL_FROM" blank:"ok" placeholder:"ADDRESS" help:"The sender of that mail."`
	FrameOrigins  []string       `env:"FERRY_FRAME_ORIGINS" blank:"ok" placeholder:"ORIGIN" help:"Origins that may frame the portal."`
	OTLPEndpoint  string         `name:"otlp-endpoint" env:"FERRY_OTLP_ENDPOINT" blank:"ok" help:"The base URL of an OTLP/HTTP collector; turns tracing on."`
	LogLevel      slog.Level     `env:"FERRY_LOG_LEVEL" default:"info" help:"debug, info, warn or error."`
	OIDC          oidcSettings   `embed:"" prefix:"oidc-" envprefix:"FERRY_OIDC_"`
}

func (s settings) logger(w io.Writer) *slog.Logger {
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: s.LogLevel}))
}

func (s settings) engineConfig() (config delivery.Config, err error) {
	config = delivery.Config{
		SecretKey: s.SecretKey, AllowHTTP: s.AllowHTTP, Retention: time.Duration(s.Retention), Sources: strings.Fields(s.Sources),
		ProxyResolves: s.ProxyResolves, UserAgent: s.UserAgent, SMTPURL: s.SMTPURL, MailFrom: s.MailFrom, ProductName: s.ProductName,
	}
	if config.Retention < time.Second {
		return config, fmt.Errorf("FERRY_RETENTION %s is below the minimum of 1s", s.Retention)
	}
	for text := range strings.FieldsSeq(strings.Join(s.AllowNetworks, " ")) {
		network, err := netip.ParsePrefix(text)
		if address, single := netip.ParseAddr(text); single == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return config, fmt.Errorf("FERRY_ALLOW_NETWORKS: %q is not a CIDR such as 10.0.0.0/8", text)
		}
		config.AllowNetworks = append(config.AllowNetworks, network)
	}
	if s.ProxyURL != "" {
		if config.Proxy, err = egress.ParseProxyURL(s.ProxyURL); err != nil {
			return config, fmt.Errorf("FERRY_PROXY_URL: %w", err)
		}
	}
	if s.CAFile != "" {
		if config.RootCAs, err = withRoots(s.CAFile); err != nil {
			return config, fmt.Errorf("FERRY_CA_FILE: %w", err)
		}
	}
	return config, nil
}

// withRoots refuses a file of which any certificate is unreadable, where AppendCertsFromPEM would skip that one.
func withRoots(file string) (*x509.CertPool, error) {
	text, err := cli.ReadText(file)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	const begin = "-----BEGIN CERTIFICATE-----"
	certificates := strings.Split(text, begin)[1:]
	if len(certificates) == 0 {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	for i, rest := range certificates {
		if !roots.AppendCertsFromPEM([]byte(begin + rest)) {
			return nil, fmt.Errorf("certificate %d of %s cannot be read", i+1, file)
		}
	}
	return roots, nil
}

type oidcSettings struct {
	Issuer       string   `env:"ISSUER" help:"An OpenID Connect provider, for signing in to the dashboard."`
	ClientID     string   `env:"CLIENT_ID" help:"Ferry's client id at the provider."`
	ClientSecret string   `env:"CLIENT_SECRET" help:"Ferry's client secret at the provider."`
	Admins       []string `env:"ADMINS" blank:"ok" placeholder:"EMAIL" help:"Addresses and @domains that sign in as admins."`
	Readers      []string `env:"READERS" blank:"ok" placeholder:"EMAIL" help:"Addresses and @domains that sign in to read."`
}

func (s settings) oidcConfig() (config web.OIDC, err error) {
	config = web.OIDC{Issuer: s.OIDC.Issuer, ClientID: s.OIDC.ClientID, ClientSecret: s.OIDC.ClientSecret, Admins: s.OIDC.Admins, Readers: s.OIDC.Readers}
	if s.CAFile != "" {
		config.RootCAs, err = withRoots(s.CAFile)
	}
	return config, err
}
