package send

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/ferryhook/ferry/internal/egress"
	"github.com/ferryhook/ferry/store"
)

// identity is how Ferry proves itself to one receiver: a client certificate, a token, both or neither.
type identity struct {
	client *egress.Client
	tokens *tokenSource // nil without OAuth2
}

// identities keeps tokens and connections for endpoints whose lanes come and go.
type identities struct {
	mu      sync.Mutex
	known   map[[sha256.Size]byte]*cachedIdentity
	sweptAt time.Time
}

type cachedIdentity struct {
	*identity
	usedAt time.Time
}

func (c *identities) of(client *egress.Client, e store.Endpoint, credentials store.Credentials) (*identity, error) {
	id := &identity{client: client}
	if e.OAuth2 == nil && e.ClientCertificate == nil {
		return id, nil
	}
	tokenURL := credentials.FullTokenURL(e.Settings)
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q", e.ID, e.OAuth2, tokenURL, e.ClientCertificate, credentials.ClientSecret, credentials.PrivateKey))
	c.mu.Lock()
	defer c.mu.Unlock()
	if cached := c.known[key]; cached != nil {
		cached.usedAt = time.Now()
		return cached.identity, nil
	}
	if e.ClientCertificate != nil {
		certificate, err := tls.X509KeyPair([]byte(e.ClientCertificate.Certificate), []byte(credentials.PrivateKey))
		if err != nil {
			return nil, err
		}
		id.client = client.WithCertificate(certificate)
	}
	if e.OAuth2 != nil {
		var err error
		if id.tokens, err = newTokenSource(id.client, *e.OAuth2, tokenURL, credentials.ClientSecret); err != nil {
			return nil, err
		}
	}
	if c.known == nil {
		c.known = map[[sha256.Size]byte]*cachedIdentity{}
	}
	c.forgetUnused()
	c.known[key] = &cachedIdentity{id, time.Now()}
	return id, nil
}

// forgetUnused visits every identity, so it does that once a minute at most, and not for each of many endpoints that wake.
func (c *identities) forgetUnused() {
	if now := time.Now(); now.Sub(c.sweptAt) > time.Minute {
		c.sweptAt = now
		maps.DeleteFunc(c.known, func(_ [sha256.Size]byte, old *cachedIdentity) bool { return now.Sub(old.usedAt) > time.Hour })
	}
}
