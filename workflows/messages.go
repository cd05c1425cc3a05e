package workflows

import (
	"errors"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/tidemark-run/tidemark/ontology"
)

// listen installs the handlers of the run's query, updates and signals.
func (r *run) listen(ctx workflow.Context) error {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	workflow.Go(ctx, r.receiveWakes)
	workflow.Go(ctx, r.receiveApprovals)
	return errors.Join(
		workflow.SetQueryHandler(ctx, ontology.QueryStatus, r.status),
		workflow.SetUpdateHandler(ctx, ontology.UpdateWait, r.wait),
		workflow.SetUpdateHandlerWithOptions(ctx, ontology.MessageApproval, r.decide, workflow.UpdateHandlerOptions{Validator: validApproval}),
	)
}

var errNotAdmitted = temporal.NewNonRetryableApplicationError("the run has not been admitted", string(ontology.CodeUnavailable), nil)

// admitted waits for admit, and reports whether there is a run.
func (r *run) admitted(ctx workflow.Context) bool {
	return workflow.Await(ctx, func() bool { return r.envelope != nil || r.ended }) == nil && r.envelope != nil
}

// quiet says that no message is waiting or on its way to the journal.
func (r *run) quiet() bool { return r.deciding == 0 && r.approvals.Len() == 0 && r.wakes.Len() == 0 }

func (r *run) status() (*ontology.Envelope, error) {
	if r.envelope == nil {
		return nil, errNotAdmitted
	}
	envelope := r.envelope.WithoutContent()
	envelope.Steps = append([]ontology.StepState{}, envelope.Steps...)
	for i := range r.steps {
		if r.order.Status(i) == ontology.Blocked && envelope.Steps[i].Status == ontology.Pending {
			envelope.Steps[i].Status = ontology.Blocked
		}
	}
	return envelope, nil
}

func (r *run) wait(ctx workflow.Context) (*ontology.Envelope, error) {
	if r.follower {
		r.reconsider() // nobody tells a follower of a decision
	}
	if err := workflow.Await(ctx, func() bool { return r.ended || r.paused && r.quiet() }); err != nil {
		return nil, err
	}
	if r.envelope == nil {
		return nil, errNotAdmitted
	}
	return r.envelope, nil
}

func validApproval(approval ontology.Approval) error {
	if _, err := approval.Decision(); err != nil {
		return temporal.NewNonRetryableApplicationError(err.Error(), string(ontology.CodeInvalid), nil)
	}
	return nil
}

// decide carries a decision to the journal, which settles each request once.
func (r *run) decide(ctx workflow.Context, approval ontology.Approval) (*ontology.Decided, error) {
	r.deciding++
	defer func() { r.deciding-- }()
	if !r.admitted(ctx) {
		return nil, errNotAdmitted
	}
	var decided ontology.Decided
	if err := bookkeep(ctx, ontology.ActivityDecide, ontology.DecideInput{Run: r.envelope.RunID, Approval: approval}, &decided); err != nil {
		r.reconsider() // after a crash, a decision can conflict with its own first try
		return nil, bare(err)
	}
	r.wake(r.index[decided.Step])
	return &decided, nil
}

func (r *run) receiveApprovals(ctx workflow.Context) {
	for {
		// Waiting on the channel itself would hand the signal over unseen by quiet.
		var approval ontology.Approval
		if workflow.Await(ctx, func() bool { return r.approvals.Len() > 0 }) != nil {
			return
		}
		if !r.approvals.ReceiveAsync(&approval) {
			continue
		}
		if _, err := r.decide(ctx, approval); err != nil {
			workflow.GetLogger(ctx).Warn("an approval signal changed nothing", "code", codeOf(err))
		}
	}
}

func (r *run) receiveWakes(ctx workflow.Context) {
	for workflow.Await(ctx, func() bool { return r.envelope != nil && r.wakes.Len() > 0 }) == nil {
		var id string
		if r.wakes.ReceiveAsync(&id) {
			if i, known := r.index[id]; known {
				r.wake(i)
			}
		}
	}
}
