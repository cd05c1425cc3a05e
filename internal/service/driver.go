package service

import (
	"context"
	"errors"
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

// driver describes the latest execution of a run's workflow. It is nil if there is
// none, or if the workflow id has since been used for another run.
func (s *Service) driver(ctx context.Context, row *journal.Run) (*workflow.WorkflowExecutionInfo, error) {
	described, err := s.Temporal.DescribeWorkflowExecution(ctx, row.WorkflowID, "")
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	info := described.GetWorkflowExecutionInfo()
	names := []string{"", ontology.Execution(row.WorkflowID, info.GetFirstRunId()), ontology.Execution(row.WorkflowID, info.GetExecution().GetRunId())}
	if !slices.Contains(names, row.Execution) {
		return nil, nil
	}
	return info, nil
}

// dismiss cancels the workflow of a closed run, and reports whether that was still running.
func (s *Service) dismiss(ctx context.Context, row *journal.Run) (asked bool, err error) {
	execution, err := s.driver(ctx, row)
	if execution.GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
		return false, err
	}
	err = s.Temporal.CancelWorkflow(ctx, row.WorkflowID, execution.GetExecution().GetRunId())
	if _, ended := errors.AsType[*serviceerror.NotFound](err); ended {
		return false, nil
	}
	return err == nil, err
}
