package web_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
)

// tab is a page in headless Chromium. A script error or a breach of the content security policy fails its test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func browse(t *testing.T, more ...chromedp.ExecAllocatorOption) tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(pgtest.Need(t, "chromium")), chromedp.DisableGPU,
		chromedp.WindowSize(1280, 1000), chromedp.WSURLReadTimeout(ferrytest.Patience), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
		chromedp.Flag("test-third-party-cookie-phaseout", true),
		chromedp.Flag("disable-site-isolation-trials", true)) // so that a query reaches into a cross-site frame
	// Chromium leaves a socket behind when it is killed. The path of t.TempDir is too long for one.
	temporary, err := os.MkdirTemp("", "browser")
	ferrytest.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(temporary) })
	options = append(options, chromedp.Env("TMPDIR="+temporary))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, append(options, more...)...)
	t.Cleanup(closeBrowser)
	return tab{t, ctx}.newTab()
}

func (b tab) newTab() tab {
	ctx, closeTab := chromedp.NewContext(b.ctx)
	b.ctx = ctx
	b.do()
	messages, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range messages {
			if err != nil { // the tab has closed
				return
			}
			if message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy") && !strings.Contains(message.Text, "frame-ancestors") {
				b.t.Errorf("the browser reports: %s", message.Text)
			}
		}
	}()
	b.t.Cleanup(func() { closeTab(); <-drained })
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ferrytest.Must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b tab) eval(script string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	ferrytest.Must(b.t, err)
	return result
}

func (b tab) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
	// Navigate may have taken the load event of the page before for this one's.
	b.await("complete", "document.readyState", func(state string) bool { return state == "complete" })
}

func (b tab) signIn(s site) {
	b.t.Helper()
	b.open(s.URL)
	b.fill("key", ferrytest.APIKey)
	b.press("Sign in")
}

// fill takes pairs of a field's name and its text, and unfolds the field's section.
func (b tab) fill(pairs ...string) {
	b.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		b.eval(fmt.Sprintf(`(f => { f.closest("details")?.setAttribute("open", ""); f.type == "checkbox" ? f.checked = %[2]q != "" : f.value = %[2]q })(
			document.getElementById("field-%[1]s"))`, pairs[i], pairs[i+1]))
	}
}

// await evaluates a script until it gives what is wanted. An error is no end, as the page may be loading.
// chromedp.Poll would not do: just after a navigation it may still ask the page before.
func (b tab) await(what, script string, wanted func(string) bool) string {
	b.t.Helper()
	for tick, deadline := time.Tick(50*time.Millisecond), time.Now().Add(ferrytest.Patience); ; {
		result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
		if err == nil && wanted(result) {
			return result
		}
		if (<-tick).After(deadline) {
			b.t.Fatalf("%q did not appear (%v) in:\n%s", what, err, b.text())
		}
	}
}

// click clicks the last visible control with this label. It goes by the place, as a live update may replace the element.
func (b tab) click(label string) chromedp.Action[chromedp.Void] {
	b.t.Helper()
	place := b.await(label, fmt.Sprintf(`(control => {
		control.scrollIntoView({block: "center", behavior: "instant"});
		const box = control.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2].join(" ");
	})([...document.querySelectorAll("a, button, label")].findLast(e => e.checkVisibility() && e.innerText.trim().split("\n")[0] == %q))`, label),
		func(string) bool { return true })
	var x, y float64
	_, err := fmt.Sscan(place, &x, &y)
	ferrytest.Must(b.t, err)
	return chromedp.MouseClickXY(x, y)
}

// press clicks, and waits for the page that follows.
func (b tab) press(label string) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, b.click(label))
	ferrytest.Must(b.t, err)
}

func (b tab) text() string { return b.eval("document.body?.innerText") }

// see waits for text, which may come by a live update.
func (b tab) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(text, "document.body?.innerText", func(shown string) bool { return strings.Contains(shown, text) })
	}
}
