package console_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/weir-limiter/weir/internal/testenv"
)

// browser is a headless Chromium. Its test fails if a page breaks the content security policy or a script throws.
type browser struct {
	t   *testing.T
	ctx context.Context
	// origin is where open goes.
	origin string
}

func newBrowser(t *testing.T, origin string) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Need(t, "chromium")),
		chromedp.WindowSize(1280, 900), chromedp.StartTimeout(time.Minute), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, quit := chromedp.NewContext(allocator)
	var watching sync.WaitGroup
	t.Cleanup(func() {
		quit()
		release()
		watching.Wait()
	})
	b := &browser{t, ctx, origin}
	b.must(chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			} else if m.Type == chromedp.ConsoleException || m.Type == "error" && !strings.Contains(m.Text, "the server responded with a status") {
				t.Errorf("the browser reports: %s", m.Text)
			}
		}
	})
	return b
}

func (b *browser) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	b.must(err)
	return value
}

func eval[T any](b *browser, format string, args ...any) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
}

// load takes a step that loads a page, and wants its status.
func (b *browser) load(status int, step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, step)
	b.must(err)
	if int(response.Status) != status {
		b.t.Fatalf("%s: want status %d, got %d: %s", response.URL, status, response.Status, b.text("body"))
	}
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.load(200, chromedp.Navigate(b.origin+"/console"+path))
}

// find fails at once for an element that is missing, where chromedp would wait for it.
func (b *browser) find(selector string) chromedp.CSS {
	b.t.Helper()
	if !b.has(selector) {
		b.t.Fatalf("nothing matches %s in: %s", selector, eval[string](b, "document.body.innerText"))
	}
	return chromedp.CSS(selector)
}

func (b *browser) has(selector string) bool {
	b.t.Helper()
	return eval[bool](b, "!!document.querySelector(%q)", selector)
}

// click clicks on what stays on the page, follow on what loads another, and refused on what loads an error.
func (b *browser) click(selector string) {
	b.t.Helper()
	run(b, chromedp.Click(b.find(selector)))
}

func (b *browser) follow(selector string) {
	b.t.Helper()
	b.refused(200, selector)
}

func (b *browser) refused(status int, selector string) {
	b.t.Helper()
	b.load(status, chromedp.Click(b.find(selector)))
}

// fill takes pairs of a field's id and its value.
func (b *browser) fill(pairs ...string) {
	b.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		b.find(byID(pairs[i]))
		eval[string](b, "document.getElementById(%q).value = %q", pairs[i], pairs[i+1])
	}
}

func byID(id string) string { return `[id="` + id + `"]` }

func (b *browser) text(selector string) string {
	b.t.Helper()
	return eval[string](b, `document.querySelector(%q).innerText.replace(/\s+/g, " ")`, string(b.find(selector)))
}

func (b *browser) shows(selector string, texts ...string) {
	b.t.Helper()
	got := b.text(selector)
	for _, text := range texts {
		if !strings.Contains(got, text) {
			b.t.Errorf("want %q in %s, got %q", text, selector, got)
		}
	}
}

func (b *browser) lacks(selector, text string) {
	b.t.Helper()
	if got := b.text(selector); strings.Contains(got, text) {
		b.t.Errorf("want no %q in %s, got %q", text, selector, got)
	}
}

// blames wants a field to hold what was typed, to have the focus, and to be described by the error.
func (b *browser) blames(id, typed, message string) {
	b.t.Helper()
	b.shows(byID(id+"-about")+".error", message)
	if got := eval[string](b, "document.querySelector(%q).value", string(b.find(byID(id)+"[aria-invalid][autofocus]"))); got != typed {
		b.t.Errorf("want %s to hold %q, got %q", id, typed, got)
	}
}

func (b *browser) signIn() *browser {
	b.t.Helper()
	b.open("/")
	b.fill("token-token", testenv.AdminToken)
	b.follow("button[value=token]")
	return b
}
