package web

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"

	"github.com/ferryhook/ferry/admin"
)

// Every form that posts carries its page's token in this field. A live update sends the token back in
// the header, so that a form which has not changed comes out the same.
const onceField, onceHeader = "once", "Form-Token"

var postingForm = regexp.MustCompile(`<form [^>]*method="post"[^>]*>`)

// markForms adds the token to a rendered page, so that no template can forget it.
// Users' text is escaped by now, and cannot look like a form.
func (v *visit) markForms(page []byte) []byte {
	token := cmp.Or(v.r.Header.Get(onceHeader), rand.Text())
	if v.Page == "unsent" { // the same form, as its first sending may have taken effect
		token = v.Form.Get(onceField)
	}
	var marked bytes.Buffer
	done := 0
	for _, form := range postingForm.FindAllIndex(page, -1) {
		end := form[1] + bytes.Index(page[form[1]:], []byte("</form>"))
		marked.Write(page[done:end])
		fmt.Fprintf(&marked, `<input type="hidden" name="%s" value="%s">`, onceField, html.EscapeString(token))
		done = end
	}
	return append(marked.Bytes(), page[done:]...)
}

// serveOnce gives a form that is sent again unchanged, by a double click or a reload, the answer that it first got.
func (v *visit) serveOnce(serve page) {
	// Erasing is safe to repeat, and must leave no kept answer behind.
	if !v.posted() || !v.Form.Has(onceField) || v.Caller.Scope == "" || strings.HasSuffix(v.r.URL.Path, "/erase") {
		v.fail(serve(v))
		return
	}
	key := sha256.Sum256([]byte(v.token() + "\n" + v.r.URL.RequestURI() + "\n" + v.Form.Encode()))
	request := admin.Repeatable{Key: fmt.Sprintf("%x", key), Tenant: cmp.Or(v.tenant(), v.Caller.Tenant, v.value("tenant"))}
	held := httptest.NewRecorder() // the page is kept back until it has been stored
	answer, err := v.admin.Once(v, v.Caller, request, func(guarded context.Context) admin.Answer {
		first := *v
		first.Context, first.w = guarded, held
		first.fail(serve(&first))
		if held.Code == http.StatusSeeOther {
			return admin.Answer{Status: held.Code, Body: []byte(held.Header().Get("Location"))}
		}
		return admin.Answer{Status: held.Code, Body: held.Body.Bytes()}
	})
	if err != nil {
		v.fail(err)
		return
	}
	if !answer.Replayed {
		maps.Copy(v.w.Header(), held.Header())
	}
	if answer.Status == http.StatusSeeOther {
		_ = v.redirect(string(answer.Body))
	} else {
		v.write(answer.Status, answer.Body)
	}
}
