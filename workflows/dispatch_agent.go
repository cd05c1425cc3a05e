package workflows

import (
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/tidemark-run/tidemark/ontology"
)

// Agent is the child workflow of one action of a dispatch. It runs that step of its
// parent's run to its end, and leaves each wait for a decision to the parent.
func Agent(ctx workflow.Context, input ontology.StepInput, priority ontology.Priority) (report ontology.StepReport, err error) {
	parent := workflow.GetInfo(ctx).ParentWorkflowExecution
	if parent == nil {
		return report, temporal.NewNonRetryableApplicationError("only a dispatch starts this workflow", string(ontology.CodeInvalid), nil)
	}
	resumes := workflow.GetSignalChannel(ctx, ontology.SignalResume)
	for {
		if err := runAgent(ctx, input, priority).Get(ctx, &report); err != nil || report.Status != ontology.Waiting {
			return report, err
		}
		parked := ontology.Parked{Step: input.Step, Report: report}
		if err := workflow.SignalExternalWorkflow(ctx, parent.ID, parent.RunID, ontology.SignalParked, parked).Get(ctx, nil); err != nil {
			return report, err
		}
		if err := workflow.Await(ctx, func() bool { return resumes.Len() > 0 }); err != nil {
			return report, err
		}
		var resume ontology.StepInput // a signal says when to go on, never what to run
		resumes.ReceiveAsync(&resume)
		input.Position, input.Now, report = resume.Position, resume.Now, ontology.StepReport{}
	}
}

// child is an agent's workflow, as its parent sees it.
type child struct {
	workflow.ChildWorkflowFuture
	cancel workflow.CancelFunc
	// report settles the step's attempt. It is nil between attempts.
	report workflow.Settable
	// launched is set once the first attempt, with which the child starts, is tracked.
	launched bool
	// ended is set once the child has closed, with last or err.
	ended bool
	last  ontology.StepReport
	err   error
}

// spawn starts the child of an action. Temporal records that once, and nothing here tries again.
func (h *host) spawn(action string) error {
	i, c := h.index[action], &child{}
	ctx := workflow.WithChildOptions(h.steady, workflow.ChildWorkflowOptions{
		WorkflowID: ontology.AgentID(h.envelope.RunID, action), StaticSummary: action,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, ParentClosePolicy: enums.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	})
	ctx, c.cancel = workflow.WithCancel(ctx)
	c.ChildWorkflowFuture = workflow.ExecuteChildWorkflow(ctx, ontology.WorkflowAgent, h.stepInput(i), h.priority)
	if err := c.GetChildWorkflowExecution().Get(ctx, nil); err != nil {
		return err
	}
	h.agents[action] = c
	h.launch(h.steady, i)
	workflow.Go(h.steady, func(ctx workflow.Context) {
		c.await(ctx)
		if c.report == nil {
			h.wake(i) // it was parked, and its next attempt reports the end
		}
		c.tell(c.last, c.err)
	})
	return nil
}

// await waits for the child to close. One that was cancelled or terminated has failed, which is not the run's failure.
func (c *child) await(ctx workflow.Context) {
	c.err = c.Get(ctx, &c.last)
	if _, refused := errors.AsType[*temporal.ApplicationError](c.err); c.err != nil && !refused {
		c.last, c.err = ontology.StepReport{Status: ontology.Failed, Code: ontology.CodeTerminated}, nil
	}
	c.ended = true
}

func (c *child) tell(report ontology.StepReport, err error) {
	if c.report != nil {
		c.report.Set(report, err)
		c.report = nil
	}
}

// attempt has a step's child make an attempt. It returns nil for a step that has none.
func (h *host) attempt(ctx workflow.Context, input ontology.StepInput) (future workflow.Future) {
	c := h.agents[input.Step]
	if c == nil {
		return nil
	}
	if future, c.report = workflow.NewFuture(ctx); c.ended {
		c.tell(c.last, c.err)
	} else if c.launched {
		c.SignalChildWorkflow(ctx, ontology.SignalResume, input) // if the child is gone, await hears of it
	}
	c.launched = true
	return future
}

func (h *host) receiveParked(ctx workflow.Context) {
	reports := workflow.GetSignalChannel(ctx, ontology.SignalParked)
	for {
		var parked ontology.Parked
		reports.Receive(ctx, &parked)
		// The signal may share a workflow task with the news that the child has started.
		workflow.Go(ctx, func(ctx workflow.Context) {
			if workflow.Await(ctx, func() bool { return h.agents[parked.Step] != nil }) == nil {
				h.agents[parked.Step].tell(parked.Report, nil)
			}
		})
	}
}
