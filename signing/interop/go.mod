module github.com/ferryhook/ferry/signing/interop

go 1.27

require (
	github.com/ferryhook/ferry v0.0.0
	github.com/standard-webhooks/standard-webhooks/libraries v1.4.2
	github.com/stripe/stripe-go/v85 v85.2.0
)

replace github.com/ferryhook/ferry => ../..
