package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	defaultCatchUp = 5 * time.Minute
	minCatchUp     = 10 * time.Second // Temporal's
)

// AddSchedule runs a workflow at set times with p's rights, which each tick checks anew.
// The request stays in the journal; Temporal gets the schedule's name.
func (s *Service) AddSchedule(ctx context.Context, p ontology.Principal, req ontology.ScheduleRequest) (*ontology.ScheduleState, error) {
	if err := policy.CheckScope(p, ontology.ScopeRun); err != nil {
		return nil, err
	}
	name := cmp.Or(req.Name, req.Workflow)
	scheduled, err := newScheduledRun(p, req)
	if err != nil {
		return nil, err
	}
	if err := s.checkTick(ctx, scheduled); err != nil {
		return nil, err
	}
	options, err := s.scheduleOptions(name, scheduled, req.CatchUp.Std())
	if err != nil {
		return nil, err
	}
	if added, err := s.Journal.AddItem(ctx, ontology.ScheduleItem, name, scheduled); err != nil {
		return nil, err
	} else if !added {
		return nil, ontology.Failf(ontology.CodeConflict, "a schedule named %s exists: remove it, or give this one another name", name)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), temporalPatience)
	defer cancel()
	state, err := s.createSchedule(ctx, name, scheduled, options)
	if err != nil {
		return nil, errors.Join(err, s.dropSchedule(ctx, name))
	}
	return state, nil
}

func newScheduledRun(p ontology.Principal, req ontology.ScheduleRequest) (*ontology.ScheduledRun, error) {
	if strings.HasPrefix(p.ID, "user:") {
		// Whether a user is still an admin cannot be asked without a login, but the ACL can.
		p.Scopes = []ontology.Scope{ontology.ScopeRun}
	}
	priority, err := ontology.ParsePriority(string(req.Priority))
	return &ontology.ScheduledRun{
		Principal: p, Cron: strings.TrimSpace(req.Cron), Timezone: cmp.Or(req.Timezone, "UTC"), CreatedAt: time.Now().UTC(),
		Request: ontology.RunRequest{Workflow: req.Workflow, Task: req.Task, Inputs: req.Inputs, Capture: req.Capture, Priority: priority},
	}, err
}

// checkTick refuses as admit would refuse a tick now.
func (s *Service) checkTick(ctx context.Context, scheduled *ontology.ScheduledRun) error {
	if err := auth.CheckStanding(ctx, s.Journal, scheduled.Principal, scheduled.CreatedAt); err != nil {
		return err
	}
	_, _, err := s.Planner.Resolve(ctx, scheduled.Principal, scheduled.Request)
	return err
}

func (s *Service) scheduleOptions(name string, scheduled *ontology.ScheduledRun, catchUp time.Duration) (options client.ScheduleOptions, err error) {
	if ontology.CheckName(name) != nil {
		return options, ontology.Failf(ontology.CodeInvalid, "a schedule's name is 1 to 128 letters, digits, dots, hyphens and underscores")
	}
	if catchUp = cmp.Or(catchUp, defaultCatchUp); catchUp < minCatchUp {
		return options, ontology.Failf(ontology.CodeInvalid, "the catch-up window must be at least %s", minCatchUp)
	}
	spec, err := cronSpec(scheduled.Cron, scheduled.Timezone)
	return client.ScheduleOptions{
		ID: s.scheduleID(name), Spec: spec, Overlap: enums.SCHEDULE_OVERLAP_POLICY_SKIP, CatchupWindow: catchUp,
		Action: &client.ScheduleWorkflowAction{
			ID: s.scheduleID(name), Workflow: ontology.WorkflowRun, Args: []any{ontology.Start{Schedule: name}},
			TaskQueue: s.Config.Temporal.TaskQueue, StaticSummary: scheduled.Request.Workflow,
		},
	}, err
}

// scheduleID keeps apart the deployments that share a namespace.
func (s *Service) scheduleID(name string) string {
	return s.Config.Temporal.TaskQueue + ":schedule:" + name
}

func (s *Service) temporalSchedule(ctx context.Context, name string) client.ScheduleHandle {
	return s.Temporal.ScheduleClient().GetHandle(ctx, s.scheduleID(name))
}

func (s *Service) createSchedule(ctx context.Context, name string, scheduled *ontology.ScheduledRun, options client.ScheduleOptions) (*ontology.ScheduleState, error) {
	_, err := s.Temporal.ScheduleClient().Create(ctx, options)
	if invalid, ok := errors.AsType[*serviceerror.InvalidArgument](err); ok {
		return nil, ontology.Failf(ontology.CodeInvalid, "cron %q: %s", scheduled.Cron, invalid.Message)
	} else if errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return nil, ontology.Failf(ontology.CodeConflict, "Temporal had a schedule named %s that the journal does not know. It is now removed: try again", name)
	} else if err != nil {
		return nil, err
	}
	state, err := s.scheduleState(ctx, name, scheduled)
	if err == nil && state.NextAt.IsZero() {
		return nil, ontology.Failf(ontology.CodeInvalid, "cron %q names no time that will ever come", scheduled.Cron)
	}
	return state, err
}

// Schedules lists, by name, the schedules whose runs p may read.
func (s *Service) Schedules(ctx context.Context, p ontology.Principal) (states []*ontology.ScheduleState, _ error) {
	if err := policy.CheckScope(p, ontology.ScopeRun, ontology.ScopeRead); err != nil {
		return nil, err
	}
	items, err := s.Journal.Items(ctx, ontology.ScheduleItem)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(items)) {
		var scheduled ontology.ScheduledRun
		if err := json.Unmarshal(items[name], &scheduled); err != nil {
			return nil, err
		}
		if s.Policy.MayRead(p, scheduleSubject(&scheduled)) {
			state, err := s.scheduleState(ctx, name, &scheduled)
			if err != nil {
				return nil, err
			}
			states = append(states, state)
		}
	}
	return states, nil
}

// scheduleSubject lets the ACL treat a schedule as it treats its runs.
func scheduleSubject(scheduled *ontology.ScheduledRun) policy.Run {
	return policy.Run{Workflow: scheduled.Request.Workflow, Owner: scheduled.Principal.ID, Tenant: scheduled.Principal.Tenant}
}

func (s *Service) scheduleState(ctx context.Context, name string, scheduled *ontology.ScheduledRun) (*ontology.ScheduleState, error) {
	state := &ontology.ScheduleState{
		Name: name, Workflow: scheduled.Request.Workflow, Cron: scheduled.Cron, Timezone: scheduled.Timezone, Owner: scheduled.Principal.ID,
	}
	described, err := s.temporalSchedule(ctx, name).Describe(ctx)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		state.Problem = errLostSchedule()
		return state, nil
	} else if err != nil {
		return nil, err
	}
	if err := s.checkTick(ctx, scheduled); err != nil {
		state.Problem = s.Public(ctx, "check a schedule", err)
	}
	info := described.Info
	state.Paused, state.Ticks = described.Schedule.State.Paused, info.NumActions
	state.Skipped, state.Missed = info.NumActionsSkippedOverlap, info.NumActionsMissedCatchupWindow
	if len(info.NextActionTimes) > 0 && !state.Paused {
		state.NextAt = info.NextActionTimes[0]
	}
	return state, s.addLastRun(ctx, state, info.RecentActions)
}

func errLostSchedule() *ontology.Failure {
	return ontology.Failf(ontology.CodeNotFound, "Temporal does not have this schedule: remove it and add it again")
}

// explainLost says what to do about a schedule that the journal has and Temporal lacks.
func explainLost(err error) error {
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return errLostSchedule()
	}
	return err
}

func (s *Service) addLastRun(ctx context.Context, state *ontology.ScheduleState, ticks []client.ScheduleActionResult) error {
	for _, tick := range slices.Backward(ticks) {
		if tick.StartWorkflowResult == nil {
			continue
		}
		execution := ontology.Execution(tick.StartWorkflowResult.WorkflowID, tick.StartWorkflowResult.FirstExecutionRunID)
		row, err := s.Journal.Claimed(ctx, journal.Claim{Execution: execution})
		if row != nil {
			state.LastRun, state.LastStatus = row.ID, row.Status
		}
		if row != nil || err != nil {
			return err
		}
	}
	return nil
}

// checkSchedule lets only a schedule's owner and admins change it.
func (s *Service) checkSchedule(ctx context.Context, p ontology.Principal, name string) error {
	if err := policy.CheckScope(p, ontology.ScopeRun); err != nil {
		return err
	}
	var scheduled ontology.ScheduledRun
	missing := ontology.Failf(ontology.CodeNotFound, "no schedule is named %q", name)
	if ontology.CheckName(name) != nil {
		return missing
	}
	switch found, err := s.Journal.Item(ctx, ontology.ScheduleItem, name, &scheduled); {
	case err != nil:
		return err
	case !found || !policy.Visible(p, scheduleSubject(&scheduled)):
		return missing
	case !s.Policy.MayControl(p, scheduleSubject(&scheduled)):
		return ontology.Failf(ontology.CodeDenied, "only a schedule's owner or an admin may pause, resume or remove it")
	}
	return nil
}

// PauseSchedule stops a schedule's ticks. A run that is open goes on.
func (s *Service) PauseSchedule(ctx context.Context, p ontology.Principal, name string) error {
	if err := s.checkSchedule(ctx, p, name); err != nil {
		return err
	}
	return explainLost(s.temporalSchedule(ctx, name).Pause(ctx, client.SchedulePauseOptions{Note: "Paused through Tidemark"}))
}

// ResumeSchedule undoes PauseSchedule. The ticks between the two are not made up.
func (s *Service) ResumeSchedule(ctx context.Context, p ontology.Principal, name string) error {
	if err := s.checkSchedule(ctx, p, name); err != nil {
		return err
	}
	return explainLost(s.temporalSchedule(ctx, name).Unpause(ctx, client.ScheduleUnpauseOptions{Note: "Resumed through Tidemark"}))
}

// RemoveSchedule deletes a schedule. A run that is open goes on.
func (s *Service) RemoveSchedule(ctx context.Context, p ontology.Principal, name string) error {
	if err := s.checkSchedule(ctx, p, name); err != nil {
		return err
	}
	return s.dropSchedule(ctx, name)
}

// dropSchedule takes the journal's record last, so that a schedule which still ticks is still listed.
func (s *Service) dropSchedule(ctx context.Context, name string) error {
	err := s.temporalSchedule(ctx, name).Delete(ctx)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); err == nil || gone {
		_, err = s.Journal.DeleteItem(ctx, ontology.ScheduleItem, name)
	}
	return err
}
