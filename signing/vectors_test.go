package signing_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/ferryhook/ferry/signing"
)

func TestPublishedVectors(t *testing.T) {
	standard := signing.Message{ID: "msg_p5jXN8AQM9LWM0D4loKWxJek", Time: time.Unix(1614265330, 0), Body: []byte(`{"test": 2432232314}`)}
	const standardSignature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
	const ed25519Signature = "v1a,hnO3f9T8Ytu9HwrXslvumlUpqtNVqkhqw/enGzPCXe5BdqzCInXqYXFymVJaA7AZdpXwVLPo3mNl8EM+m7TBAg=="
	const slackBody = "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V" +
		"&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=" +
		"&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN" +
		"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"

	for _, vector := range []struct {
		source       string
		scheme       signing.Scheme
		secret       string
		message      signing.Message
		header, want string
	}{
		{"tests of the Standard Webhooks Go library", signing.Standard, secret, standard, "webhook-signature", standardSignature},
		{"Svix docs, Verifying Webhooks Manually", signing.Svix, secret, standard, "svix-signature", standardSignature},
		{
			"tests of the Svix server", signing.Ed25519,
			"whsk_6Xb/dCcHpPea21PS1N9VY/NZW723CEc77N4rJCubMbfVKIDij2HKpMKkioLlX0dRqSKJp4AJ6p9lMicMFs6Kvg==",
			standard, "webhook-signature", ed25519Signature,
		},
		{
			"tests of the Svix server, with the seed alone", signing.Ed25519, "whsk_6Xb/dCcHpPea21PS1N9VY/NZW723CEc77N4rJCubMbc=",
			standard, "webhook-signature", ed25519Signature,
		},
		{
			"GitHub docs, Validating webhook deliveries", signing.GitHub, "It's a Secret to Everybody",
			signing.Message{Body: []byte("Hello, World!")},
			"X-Hub-Signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17",
		},
		{
			"tests of slackapi/python-slack-sdk", signing.Slack, "8f742231b10e8888abcd99yyyzzz85a5",
			signing.Message{Time: time.Unix(1531420618, 0), Body: []byte(slackBody)},
			"X-Slack-Signature", "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
		},
		{
			"tests of Shopify/shopify_app", signing.Shopify, "secret", signing.Message{Body: []byte("foo=anything")},
			"X-Shopify-Hmac-Sha256", "yCGX/RrK4fcuNtr3ztk5tQGsOBjcAzHpGLdMUrbV8yI=",
		},
	} {
		t.Run(vector.source, func(t *testing.T) {
			h := sign(t, vector.scheme, vector.message, signing.Secret{Value: vector.secret})
			if got := h.Get(vector.header); got != vector.want {
				t.Errorf("got %s, want %s", got, vector.want)
			}
			expect(t, verifier(t, vector.scheme, vector.secret).Verify(h, vector.message.Body, vector.message.Time), nil)
		})
	}
}

// The expected values were computed with Python's hmac module and OpenSSL.
func TestEverySchemeAtOnce(t *testing.T) {
	want := map[string]string{
		"webhook-id":                "evt_1",
		"webhook-timestamp":         "1700000000",
		"webhook-signature":         "v1,qFOPsUQGC6ksC9Go13+0z0r0jS1uLfiZgY9hVVs3i1k= v1a,3TRAGGeHWeBfx70OPg6Q0bKyotE3i0ou3o1PAilE6QsIS1s4IW9mWIJElF8byyZi63ybPHw6G/k1Uu6lv8PUCA==",
		"svix-id":                   "evt_1",
		"svix-timestamp":            "1700000000",
		"svix-signature":            "v1,qFOPsUQGC6ksC9Go13+0z0r0jS1uLfiZgY9hVVs3i1k=",
		"X-Webhook-Id":              "evt_1",
		"X-Webhook-Timestamp":       "1700000000",
		"X-Webhook-Signature":       "sha256=3095e64b14b398d948865f6b8865c7e41bd5407d4a76ba4ac6807892c9eb474e",
		"Stripe-Signature":          "t=1700000000,v1=b03bf1f400fea324e0672a713d34bb793199e671879446939033705ebdb57068",
		"X-Slack-Request-Timestamp": "1700000000",
		"X-Slack-Signature":         "v0=800d63c14a721e94b6472499a46986dd080c02eaae847c0ded1cedb0aa15c8ea",
		"X-Hub-Signature-256":       "sha256=3ae4be18e835d3e87f4cdd3c43def24fca22e26822dee3cd736d454ce06724d1",
		"X-GitHub-Delivery":         "evt_1",
		"X-GitHub-Event":            "order.created",
		"X-Shopify-Hmac-Sha256":     "OuS+GOg10+h/TN08Q97yT8oi4mgi3uPNc21FTOBnJNE=",
		"X-Shopify-Topic":           "order.created",
		"X-Shopify-Webhook-Id":      "evt_1",
		"Dub-Signature":             "3ae4be18e835d3e87f4cdd3c43def24fca22e26822dee3cd736d454ce06724d1",
		"x-acme-signature":          "3ae4be18e835d3e87f4cdd3c43def24fca22e26822dee3cd736d454ce06724d1",
	}
	schemes := append(signing.Schemes(), signing.Standard) // a repeat changes nothing
	signer, err := signing.NewSigner(schemes, "x-acme-signature", []signing.Secret{{Value: secret}})
	expect(t, err, nil)
	h := http.Header{}
	signer.Sign(h, signing.Message{ID: "earlier"})
	signer.Sign(h, message)

	listed := signing.Headers(schemes, "x-acme-signature")
	if len(h) != len(want) || len(listed) != len(want) {
		t.Errorf("set %d headers and listed %d, want %d", len(h), len(listed), len(want))
	}
	for name, value := range want {
		if got := h.Values(name); !slices.Equal(got, []string{value}) {
			t.Errorf("%s is %q, want %q", name, got, value)
		}
		if !slices.Contains(listed, http.CanonicalHeaderKey(name)) {
			t.Errorf("%s is not listed", name)
		}
	}

	public, err := signing.PublicKey(secret)
	if public != "whpk_yvQGQ6RLLMJGAoCsjxuCTdBECeHGwOE8sd7JY4SVGtY=" {
		t.Errorf("the derived public key changed to %s (%v)", public, err)
	}
	expect(t, verifier(t, signing.Ed25519, public).Verify(h, message.Body, message.Time), nil)
}
