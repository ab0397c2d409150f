package web

import (
	"cmp"
	"strings"
	"text/template"

	"github.com/ferryhook/ferry/signing"
)

// recipe is what a receiver must know of a scheme. The tests run every snippet against the signer.
type recipe struct {
	Header, Label, Separator string
	Signed                   string // what precedes the body, with {id} and {timestamp}
	ID, Timestamp            string // their headers; without the second, a signed timestamp is "t=…" in Header
	Base64, DecodeKey        bool
	Ed25519                  bool
}

const idAndTime = "{id}.{timestamp}."

var recipes = map[signing.Scheme]recipe{
	signing.Standard: {Header: "webhook-signature", Label: "v1,", Signed: idAndTime, ID: "webhook-id", Timestamp: "webhook-timestamp", Base64: true, DecodeKey: true},
	signing.Ed25519:  {Header: "webhook-signature", Label: "v1a,", Signed: idAndTime, ID: "webhook-id", Timestamp: "webhook-timestamp", Base64: true, Ed25519: true},
	signing.Svix:     {Header: "svix-signature", Label: "v1,", Signed: idAndTime, ID: "svix-id", Timestamp: "svix-timestamp", Base64: true, DecodeKey: true},
	signing.XWebhook: {Header: "x-webhook-signature", Label: "sha256=", Signed: idAndTime, ID: "x-webhook-id", Timestamp: "x-webhook-timestamp"},
	signing.Stripe:   {Header: "stripe-signature", Label: "v1=", Separator: ",", Signed: "{timestamp}."},
	signing.Slack:    {Header: "x-slack-signature", Label: "v0=", Signed: "v0:{timestamp}:", Timestamp: "x-slack-request-timestamp"},
	signing.GitHub:   {Header: "x-hub-signature-256", Label: "sha256="},
	signing.Shopify:  {Header: "x-shopify-hmac-sha256", Base64: true},
	signing.Dub:      {Header: "dub-signature"},
}

var snippetTemplates = template.Must(template.New("").Funcs(template.FuncMap{
	// spell writes a recipe's Signed with a language's own placeholders.
	"spell": func(signed, id, timestamp string) string {
		return strings.NewReplacer("{id}", id, "{timestamp}", timestamp).Replace(signed)
	},
}).ParseFS(files, "snippets/*"))

type snippet struct{ Language, Code string }

// snippets verify one scheme. They take the secret as an argument, so anyone may see them.
func snippets(scheme signing.Scheme, hexHeader string) ([]snippet, error) {
	r := recipes[scheme]
	r.Header, r.Separator = cmp.Or(r.Header, strings.ToLower(cmp.Or(hexHeader, signing.DefaultHexHeader))), cmp.Or(r.Separator, " ")
	var all []snippet
	for _, language := range []string{"Node", "Python", "Go"} {
		var code strings.Builder
		if err := snippetTemplates.ExecuteTemplate(&code, strings.ToLower(language)+".tmpl", r); err != nil {
			return nil, err
		}
		all = append(all, snippet{language, code.String()})
	}
	return all, nil
}
