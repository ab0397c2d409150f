package send

import (
	"bufio"
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/ferryhook/ferry/internal/egress"
	"github.com/ferryhook/ferry/signing"
	"github.com/ferryhook/ferry/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %.600q", part, text)
		}
	}
}

// setup is an endpoint as a user gives it, and the client that sends to it.
type setup struct {
	config      egress.Config
	settings    store.Settings
	credentials store.Credentials
}

func to(url string) setup {
	s := setup{settings: store.DefaultSettings(), credentials: store.Credentials{Secrets: []signing.Secret{{Value: signing.GenerateSecret()}}}}
	s.settings.URL, s.settings.Timeout = url, store.Duration(time.Minute)
	s.config.AllowNetworks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	return s
}

func (s setup) receiver(t *testing.T) *Receiver {
	t.Helper()
	client := NewClient(s.config, nil)
	t.Cleanup(client.Close)
	s.credentials.TakeURLs(&s.settings)
	r, err := client.Receiver(store.Endpoint{Settings: s.settings}, s.credentials)
	must(t, err)
	return r
}

func message() Message { return Message{ID: "id", Type: "a.b", Body: InMemory([]byte("{}"))} }

func sendTo(t *testing.T, r *Receiver) Outcome {
	t.Helper()
	o, err := r.Send(t.Context(), message())
	must(t, err)
	return o
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// serveRaw answers one request with the given bytes, and hands over the request's own.
func serveRaw(t *testing.T, answer string) (address string, request <-chan string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	received := make(chan string, 1)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		var raw bytes.Buffer
		if request, err := http.ReadRequest(bufio.NewReader(io.TeeReader(conn, &raw))); err == nil {
			_, _ = io.Copy(io.Discard, request.Body)
		}
		received <- raw.String()
		_, _ = io.WriteString(conn, answer)
	}()
	return listener.Addr().String(), received
}

func TestTheRequestIsWhatWasSaved(t *testing.T) {
	address, request := serveRaw(t, "HTTP/1.1 204 No Content\r\n\r\n")
	s := to("http://bot:p%40ss@" + address + "/café/a%2Fb?room=%23ops&token=x")
	s.config.UserAgent = " Acme-Hooks/2.0\n"
	s.settings.Signatures, s.settings.SignatureHeader = signing.Schemes(), "X-ACME-signature"
	s.credentials.Headers = map[string]string{"SOAPAction": "urn:paid", "x_api_key": "k", "idempotency-key": "mine"}
	if o := sendTo(t, s.receiver(t)); o.Class != Success {
		t.Fatal(o.Error)
	}
	raw := <-request
	wantText(t, raw, "POST /caf%C3%A9/a%2Fb?room=%23ops&token=x HTTP/1.1\r\nHost: "+address+"\r\n",
		"\nAuthorization: Basic Ym90OnBAc3M=\r", "\nUser-Agent: Acme-Hooks/2.0\r")
	for name := range strings.FieldsSeq(`webhook-id webhook-timestamp webhook-signature svix-id svix-timestamp svix-signature
		X-GitHub-Event X-GitHub-Delivery X-Hub-Signature-256 X-Shopify-Hmac-Sha256 Stripe-Signature X-ACME-signature
		SOAPAction x_api_key idempotency-key`) {
		if name = "\n" + name + ": "; !strings.Contains(raw, name) || strings.Count(strings.ToLower(raw), strings.ToLower(name)) != 1 {
			t.Errorf("want %q once in %s", name, raw)
		}
	}
}

func TestAnyAnswerCanBeRecorded(t *testing.T) {
	for _, answer := range []string{
		"HTTP/1.1 302 Found\r\nLocation: /caf\xe9/" + strings.Repeat("é", 600) + "\r\nX: \xff\r\n\r\n",
		"HTTP/1.1 500 \xff\r\n\r\n\x00\xff\xfe" + strings.Repeat("\x00", 9000),
		"HTTP/1.1 200 OK\r\n\r\nx" + strings.Repeat("é", 9000),
		"HTTP/1.1 200 OK\r\nX: a\x00b\r\n\r\n",
		"HTTP/1.1 000 None\r\n\r\n",
		"\x00\xff",
	} {
		address, _ := serveRaw(t, answer)
		o := sendTo(t, to("http://"+address).receiver(t))
		for _, text := range []string{o.Error, string(o.Headers), string(o.Body)} {
			if !utf8.ValidString(text) || strings.Contains(text, "\x00") || len(text) > keptBytes {
				t.Errorf("%.40q is logged as %.80q, in %d bytes", answer, text, len(text))
			}
		}
		if o.StatusCode == 0 && o.Reason == "" {
			t.Errorf("%.40q has neither a status nor a reason", answer)
		}
	}
}

func TestEchoesOfAURLsSecretsAreHidden(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		w.Header().Set("Location", "/"+strings.Repeat("long/", 88)+"open/sesame"+r.RequestURI)
		w.WriteHeader(http.StatusFound)
		fmt.Fprintln(w, "no", r.RequestURI, "for", r.Header.Get("Authorization"), password, r.FormValue("sig"), `"open\/sesame"`)
	})
	o := sendTo(t, to(strings.Replace(url, "//", "//bot:p%40ssword@", 1)+"/in/a1B2c3D4e5F6g7?sig=open%2Fsesame&token=x&v=1").receiver(t))
	wantText(t, string(o.Body), `no /in/[hidden]?sig=[hidden]&token=[hidden]&v=1 for [hidden] [hidden] [hidden] "[hidden]"`)
	for _, secret := range []string{"a1B2", "open", "token=x"} {
		if log := o.Error + string(o.Headers); strings.Contains(log, secret) {
			t.Errorf("%s shows in %s", secret, log)
		}
	}
}

func TestRetryAfterInEveryPlainForm(t *testing.T) {
	now := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	for want, values := range map[time.Duration][]string{
		3500 * time.Millisecond: {"3.5", "3.50", "+3.5", "3.5s", "3500ms", "3.5 Seconds", `"3.5"`, "3.5, 3.5"},
		2 * time.Minute: {
			"120", "120.", "1.2e2", "2m", "2 minutes", "1m60s", "120;reason=busy", fmt.Sprint(now.Unix() + 120),
			"Sat, 02 Jan 2027 12:02:00 GMT", "Sat, 2 Jan 2027 12:02:00 UTC", "Sat, 02 Jan 2027 13:02:00 +0100",
			"Sat Jan  2 12:02:00 2027", "2027-01-02T12:02:00.000Z", "2027-01-02 13:02:00+01:00",
		},
		longestWait: {"1e999", "99999999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"},
		0:           {"", "-1", "soon", "NaN", "Inf", "0x10", "3 fortnights", "1e999 x", "1,000", fmt.Sprint(now.Unix() - 1)},
	} {
		for _, value := range values {
			if got := Answered(429, http.Header{"Retry-After": {value}}, now).RetryAfter; got != want {
				t.Errorf("%q gives %s, want %s", value, got, want)
			}
		}
	}
	behind := http.Header{"Date": {"Sat, 02 Jan 2027 11:00:00 GMT"}, "Retry-After": {"Sat, 02 Jan 2027 11:00:30 GMT"}}
	if got := Answered(503, behind, now).RetryAfter; got != 30*time.Second {
		t.Errorf("a receiver whose clock is behind gets %s", got)
	}
}

// Not parallel, as it measures the heap.
func TestStalledUploadsHoldLittleMemory(t *testing.T) {
	const uploads, eachAtMost = 2000, 96 << 10 // for both ends; a buffer of this server's frame size alone is 512 KiB
	var sending sync.WaitGroup
	arrived := make(chan struct{}, uploads)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 2 {
			arrived <- struct{}{}
			<-r.Context().Done()
		}
	}))
	server.EnableHTTP2 = true
	server.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: uploads, MaxReadFrameSize: 1 << 20}
	server.StartTLS()
	defer server.Close()
	s := to(server.URL)
	s.config.RootCAs = x509.NewCertPool()
	s.config.RootCAs.AddCert(server.Certificate())
	r := s.receiver(t)
	sendTo(t, r) // so that the uploads find the server's settings known

	m := message()
	body, err := Spool(make([]byte, 1<<20))
	must(t, err)
	defer body.Close()
	m.Body = body
	ctx, cancel := context.WithCancel(t.Context())
	defer sending.Wait()
	defer cancel()
	before := liveBytes()
	for range uploads {
		sending.Go(func() {
			if o, err := r.Send(ctx, m); !errors.Is(err, context.Canceled) {
				t.Errorf("an upload ended with %q, %v", o.Error, err)
				cancel()
			}
		})
	}
	for range uploads {
		select {
		case <-arrived:
		case <-ctx.Done():
			return
		}
	}
	each := (liveBytes() - before) / uploads
	if t.Logf("%d KiB for each upload", each>>10); each > eachAtMost {
		t.Fail()
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}
