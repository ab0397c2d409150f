package lane

import (
	"fmt"

	"github.com/ferryhook/ferry/delivery/internal/render"
	"github.com/ferryhook/ferry/delivery/internal/send"
	"github.com/ferryhook/ferry/store"
)

// Target is one version of an endpoint, made ready for sending. It is never changed.
type Target struct {
	*store.Endpoint
	Form     *render.Form
	Receiver *send.Receiver
}

// NewTarget returns a target even with an error, though not one to send to. A panic becomes an error,
// or one endpoint's settings could end every node in turn.
func (ls *Lanes) NewTarget(endpoint *store.Endpoint) (t *Target, err error) {
	t = &Target{Endpoint: endpoint}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	credentials, err := ls.Store.Credentials(*endpoint)
	if err != nil {
		return t, err
	}
	if t.Form, err = ls.Renderer.Form(t.Tenant, t.Settings); err == nil && !t.Pull {
		t.Receiver, err = ls.Client.Receiver(*endpoint, credentials)
	}
	return t, err
}
