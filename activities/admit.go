package activities

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/internal/executor"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *Activities) admit(ctx context.Context, in ontology.AdmitInput) (*ontology.Admission, error) {
	start, err := readStart(in)
	if err != nil {
		return nil, a.forTemporal(ctx, err, true)
	}
	admission, err := a.admission(ctx, in, start)
	return admission, a.forTemporal(ctx, err, start.Schedule == "")
}

// readStart reads any workflow's payload, and refuses a field that it does not know.
func readStart(in ontology.AdmitInput) (start ontology.Start, err error) {
	if isDocument(in) {
		start.Dispatch = &ontology.DispatchRequest{Document: in.Payload}
		return start, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(in.Payload))
	decoder.DisallowUnknownFields()
	if in.WorkflowType == ontology.WorkflowOrchestrate {
		var goal ontology.Orchestration
		err = decoder.Decode(&goal)
		start.RunRequest = goal.RunRequest
		start.Goal = &goal.Goal
	} else {
		err = decoder.Decode(&start)
	}
	switch {
	case err != nil:
		return start, ontology.Failf(ontology.CodeInvalid, "the input of %s must be one JSON object: %v", in.WorkflowType, err)
	case (start.RunID != "" || start.Schedule != "") && !reflect.ValueOf(start.RunRequest).IsZero():
		return start, ontology.Failf(ontology.CodeInvalid, "run_id and schedule are set by Tidemark itself: leave them out")
	}
	return start, nil
}

func (a *Activities) admission(ctx context.Context, in ontology.AdmitInput, start ontology.Start) (*ontology.Admission, error) {
	row, err := a.runOf(ctx, in, start)
	if err != nil {
		return nil, err
	}
	if row.Position < in.Position {
		return nil, journal.Behind(row.ID)
	}
	view, err := a.Executor.View(ctx, row)
	if err != nil {
		return nil, err
	}
	admission := &ontology.Admission{Skeleton: view.Header.Skeleton, Priority: view.Header.Priority, RunReport: reportOf(view)}
	admission.Follower, admission.Dispatch = row.Execution != in.Execution, view.Header.Dispatch
	return admission, nil
}

// runOf admits the execution's run, or finds the one that a front door admitted for it.
func (a *Activities) runOf(ctx context.Context, in ontology.AdmitInput, start ontology.Start) (*journal.Run, error) {
	j := a.Executor.Journal
	if start.RunID != "" {
		if _, err := ontology.ParseRunID(string(start.RunID)); err != nil {
			return nil, err
		}
		if err := j.Bind(ctx, start.RunID, in.WorkflowID, in.Execution); err != nil {
			return nil, err
		}
		return j.Run(ctx, start.RunID)
	}
	application := executor.Application{
		Principal: ontology.TemporalClient(), Request: start.RunRequest, WorkflowID: in.WorkflowID, Execution: in.Execution, Plain: true,
	}
	if start.Schedule != "" {
		// The schedule may have been removed since it started this execution.
		if known, err := j.Claimed(ctx, journal.Claim{Execution: in.Execution}); known != nil || err != nil {
			return known, err
		}
		var scheduled ontology.ScheduledRun
		if found, err := j.Item(ctx, ontology.ScheduleItem, start.Schedule, &scheduled); err != nil {
			return nil, fmt.Errorf("read the schedule: %w", err)
		} else if !found {
			return nil, ontology.Failf(ontology.CodeNotFound, "there is no such schedule")
		}
		if err := auth.CheckStanding(ctx, j, scheduled.Principal, scheduled.CreatedAt); err != nil {
			return nil, err
		}
		application.Principal, application.Request, application.Plain = scheduled.Principal, scheduled.Request, false
	}
	return a.Executor.Admit(ctx, application)
}
