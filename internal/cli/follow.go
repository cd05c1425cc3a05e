package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/engine"
	"github.com/tidemark-run/tidemark/ontology"
)

// A follower outlives a restart of its engine: it tries again this often, for this long.
const (
	reconnectEvery = 200 * time.Millisecond
	reconnectFor   = 30 * time.Second
)

// errLater is a decider's answer when the request is to stay open.
var errLater = errors.New("decide later")

// decider answers a request, which holds its exact arguments.
type decider func(ctx context.Context, request *ontology.ApprovalRequest) (ontology.Decision, error)

// finish follows a run until it ends or waits, asking for decisions on a
// terminal, and prints its envelope. The error carries the run's exit code.
func (a *app) finish(ctx context.Context, envelope *ontology.Envelope) error {
	envelope, err := a.attend(ctx, envelope)
	if err != nil {
		return err
	}
	return a.printOutcome(ctx, envelope)
}

// attend is finish without the outcome. On Ctrl-C it answers for the command, and leaves the run going.
func (a *app) attend(ctx context.Context, envelope *ontology.Envelope) (*ontology.Envelope, error) {
	var decide decider
	if a.canAsk() {
		decide = a.askPerson
	}
	envelope, err := a.follow(ctx, envelope, decide)
	if errors.Is(err, context.Canceled) {
		a.notef("\nDetached. The run goes on.")
		a.suggestFollowing(envelope.RunID)
		_ = a.print(envelope, func(*stream) {})
		return envelope, exitInterrupted
	}
	return envelope, err
}

// detach reports a run that has started and is left to itself.
func (a *app) detach(envelope *ontology.Envelope) error {
	return a.print(envelope, func(out *stream) {
		out.printf("%s\n", envelope.RunID)
		if a.stderr.terminal {
			a.suggestFollowing(envelope.RunID)
		}
	})
}

func (a *app) suggestFollowing(run ontology.RunID) {
	suggest(a.stderr, a.command("wait %s", run), "follow it", a.command("cancel %s", run), "stop it")
}

// follow shows a run's progress until it ends, or waits and decide is nil or
// answers errLater. It returns the latest envelope, even beside an error.
func (a *app) follow(ctx context.Context, envelope *ontology.Envelope, decide decider) (*ontology.Envelope, error) {
	out := a.stderr
	if a.json && !out.terminal {
		out = &stream{Writer: io.Discard}
	}
	out.printf("%s\n", heading(out, envelope))
	view := newProgress(out)
	answered := map[string]bool{}
	// pause reports whether there is something to do other than watch.
	pause := func() bool {
		if request := envelope.ApprovalRequest; request != nil && request.Status == ontology.VerdictPending {
			if answered[request.ApprovalID] {
				return false
			}
			if decide != nil {
				return true
			}
		}
		return envelope.Status == ontology.Waiting
	}
	for {
		stop := view.animate()
		err := a.watch(ctx, envelope.RunID, func(latest *ontology.Envelope) bool {
			envelope = latest
			view.update(envelope.Steps)
			return !pause()
		})
		stop()
		if err != nil || envelope.Status.Settled() || decide == nil || envelope.ApprovalRequest == nil {
			return envelope, err
		}
		id := envelope.ApprovalRequest.ApprovalID
		switch err := a.settle(ctx, id, decide); {
		case errors.Is(err, errLater):
			decide = nil
		case err != nil:
			return envelope, err
		default:
			answered[id] = true
		}
	}
}

// watch is the client's Watch, carried across a restart of the engine.
func (a *app) watch(ctx context.Context, run ontology.RunID, more func(*ontology.Envelope) bool) error {
	for heard := time.Now(); ; {
		connected := false
		err := a.client.Watch(ctx, run, func(envelope *ontology.Envelope) bool {
			connected = true
			return more(envelope)
		})
		if !errors.Is(err, apiclient.ErrUnreachable) && ontology.CodeOf(err) != ontology.CodeUnavailable {
			return err
		}
		if connected {
			heard = time.Now()
		} else if time.Since(heard) > reconnectFor {
			return fmt.Errorf("%w\nThe run is safe, and goes on when the engine does: %s", err, a.command("wait %s", run))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(reconnectEvery):
		}
		a.relocate()
	}
}

// relocate points the client at the home's engine, whose port a restart may have changed.
func (a *app) relocate() {
	if home, err := a.home(); err == nil && !a.remote() {
		if info, running := engine.Running(home); running {
			a.client = a.localClient(info)
		}
	}
}

// settle has decide answer one request, unless someone else answers it first.
func (a *app) settle(ctx context.Context, id string, decide decider) error {
	request, err := a.client.Approval(ctx, id)
	if err != nil || request.Status != ontology.VerdictPending {
		return err
	}
	asking, withdraw := context.WithCancel(ctx)
	defer withdraw()
	go awaitSettled(asking, a.client, id, withdraw)
	decision, err := decide(asking, request)
	if err == nil {
		a.relocate() // a person may take longer than the engine stays up
		_, err = a.client.Decide(ctx, id, decision)
	}
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, context.Canceled), ontology.CodeOf(err) == ontology.CodeConflict:
		a.notef("That request was settled elsewhere.")
		return nil
	case ontology.CodeOf(err) == ontology.CodeDenied:
		a.notef("%v", err)
		return errLater
	case errors.Is(err, io.EOF):
		return errLater
	}
	return err
}

// awaitSettled calls settled once the request no longer needs an answer.
func awaitSettled(ctx context.Context, c *apiclient.Client, id string, settled func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		if request, err := c.Approval(ctx, id); err == nil && request.Status != ontology.VerdictPending {
			settled()
			return
		}
	}
}
