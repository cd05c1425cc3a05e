package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// browser is one tab of a headless Chromium.
type browser struct {
	t   testing.TB
	ctx context.Context
}

// browser starts Chromium and logs it in with a link from `tidemark open`.
func (h *home) browser() *browser {
	h.t.Helper()
	rig.Real(h.t)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.StartTimeout(patience), chromedp.WindowSize(1280, 900),
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	h.t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator)
	h.t.Cleanup(closeTab)
	require.NoError(h.t, chromedp.Do(ctx), "start Chromium, which .ci/setup.d/browser.sh installs")

	b := &browser{h.t, ctx}
	b.do(chromedp.Navigate(strings.TrimSpace(h.ok("open"))))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

// follow clicks a link or a button, and waits for the page that it leads to.
func (b *browser) follow(selector string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS(selector)))
	require.NoError(b.t, err, selector)
	b.until("document.readyState === 'complete'")
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// until waits for a JavaScript condition.
func (b *browser) until(condition string) {
	b.t.Helper()
	eventually(b.t, condition, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		return err == nil && holds // a page that is loading gives errors
	})
}

// shows waits until an element that matches the selector holds the text.
func (b *browser) shows(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("[...document.querySelectorAll(%s)].some(e => e.textContent.includes(%s))", ontology.JSON(selector), ontology.JSON(text)))
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	require.NoError(b.t, err, expression)
	return value
}
