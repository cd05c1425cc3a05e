// Package notify delivers the journal's content-free notices to webhooks, at least once.
package notify

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/seal"
)

const (
	pollEvery = 200 * time.Millisecond
	// maxInFlight bounds the notices that one worker delivers at once.
	maxInFlight = 32
	timeout     = 10 * time.Second
	// lease outlasts a delivery. It is how long a dead worker's notices wait for another.
	lease = timeout + 5*time.Second
	// The pause after a failure doubles from firstPause to longestPause, until giveUpAfter.
	firstPause, longestPause, giveUpAfter = time.Second, 10 * time.Minute, 24 * time.Hour
	// takenKind is the journal item that lists the webhooks which have taken a notice that others have not.
	takenKind = "notice"
)

// Notifier delivers notices. Several may share a journal.
type Notifier struct {
	hooks   []Webhook
	journal *journal.Journal
	client  *http.Client
	log     *slog.Logger
}

// New returns a notifier and, if there are webhooks, has the journal queue notices for it.
// Call it before any step runs, and then Run.
func New(webhooks []config.Webhook, j *journal.Journal, keys *seal.Keyring, log *slog.Logger) *Notifier {
	if len(webhooks) > 0 {
		j.KeepNotices()
	}
	client := &http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &Notifier{hooks: Webhooks(webhooks, keys), journal: j, client: client, log: log}
}

// Run delivers until ctx ends. Links start with baseURL; empty leaves them out.
func (n *Notifier) Run(ctx context.Context, baseURL string) {
	defer n.client.CloseIdleConnections()
	var deliveries sync.WaitGroup
	defer deliveries.Wait()
	busy := make(chan struct{}, maxInFlight)
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		// A notice is claimed only when it can be sent at once, so its lease does not run out in a queue.
		busy <- struct{}{}
		free := 1 + cap(busy) - len(busy)
		<-busy
		claimed, err := n.journal.ClaimNotices(ctx, lease, free)
		n.report(ctx, err)
		for _, notice := range claimed {
			busy <- struct{}{}
			deliveries.Go(func() {
				defer func() { <-busy }()
				n.report(ctx, n.deliver(ctx, notice, baseURL))
			})
		}
		if len(claimed) == free {
			continue
		}
		if err == nil && len(claimed) == 0 && len(n.hooks) == 0 {
			return // what an earlier config left behind is gone, and nothing new is queued
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (n *Notifier) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		n.log.Warn("notices cannot be read or updated", "error", err)
	}
}

// deliver sends a notice to each webhook that wants it and has not taken it.
func (n *Notifier) deliver(ctx context.Context, notice journal.ClaimedNotice, baseURL string) error {
	var taken []string
	if notice.Tries > 1 {
		if _, err := n.journal.Item(ctx, takenKind, notice.ID, &taken); err != nil {
			return err
		}
	}
	body := encode(notice.Notice, baseURL)
	tried, failures := make([]bool, len(n.hooks)), make([]error, len(n.hooks))
	var sends errgroup.Group
	for i, hook := range n.hooks {
		if tried[i] = slices.Contains(hook.On, notice.Event) && !slices.Contains(taken, hook.URL); tried[i] {
			sends.Go(func() error {
				failures[i] = hook.send(ctx, n.client, notice.ID, body)
				return failures[i]
			})
		}
	}
	failed := sends.Wait() != nil
	final := time.Since(notice.At) > giveUpAfter && ctx.Err() == nil

	// What was sent must be noted even when the worker is stopping.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	for i, err := range failures {
		if err != nil {
			n.log.Warn("webhook failed", "webhook", i+1, "run", notice.RunID, "event", notice.Event, "try", notice.Tries, "final", final, "error", err)
		} else if tried[i] {
			taken = append(taken, n.hooks[i].URL)
		}
	}
	if failed && !final {
		if err := n.journal.PutItem(ctx, takenKind, notice.ID, taken); err != nil {
			return err
		}
		return n.journal.DeferNotice(ctx, notice.ID, time.Now().Add(min(firstPause<<min(notice.Tries-1, 20), longestPause)))
	}
	if notice.Tries > 1 {
		if _, err := n.journal.DeleteItem(ctx, takenKind, notice.ID); err != nil {
			return err
		}
	}
	return n.journal.DropNotice(ctx, notice.ID)
}
