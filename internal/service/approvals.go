package service

import (
	"context"

	"github.com/tidemark-run/tidemark/internal/executor"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

const maxReasonBytes = 64 << 10

// Approvals lists the open requests that p may decide or read, of one run or of all, oldest first.
func (s *Service) Approvals(ctx context.Context, p ontology.Principal, run ontology.RunID, cursor string, limit int) (page ontology.Page[ontology.ApprovalRequest], err error) {
	if err := policy.CheckScope(p, ontology.ScopeApprove, ontology.ScopeRead, ontology.ScopeRun); err != nil {
		return page, err
	}
	page.Items, page.Next = []ontology.ApprovalRequest{}, cursor
	for {
		var requests []*journal.Request
		if requests, page.Next, err = s.Journal.OpenRequests(ctx, run, page.Next, limit); err != nil {
			return page, err
		}
		for _, request := range requests {
			switch err := s.checkSee(ctx, p, request); {
			case err == nil:
				page.Items = append(page.Items, request.ApprovalRequest)
			case ontology.CodeOf(err) == ontology.CodeInternal:
				return page, err
			}
		}
		if len(page.Items) > 0 || page.Next == "" {
			return page, nil
		}
	}
}

// checkSee lets a request be seen by whoever may decide it or read its run.
func (s *Service) checkSee(ctx context.Context, p ontology.Principal, request *journal.Request) error {
	row, err := s.Journal.Run(ctx, request.RunID)
	if err != nil {
		return err
	}
	if s.Policy.MayDecide(p, executor.Subject(row), request.Approvers) {
		return nil
	}
	return s.Policy.CheckRead(p, executor.Subject(row))
}

// MayDecide reports whether Decide would take p's answer to a request.
func (s *Service) MayDecide(ctx context.Context, p ontology.Principal, request *ontology.ApprovalRequest) bool {
	row, err := s.Journal.Run(ctx, request.RunID)
	return err == nil && s.Policy.MayDecide(p, executor.Subject(row), request.Approvers)
}

// Approval returns one request, settled or not, with its exact arguments.
func (s *Service) Approval(ctx context.Context, p ontology.Principal, id string) (*ontology.ApprovalRequest, error) {
	request, err := s.Journal.Request(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := s.checkSee(ctx, p, request); err != nil {
		return nil, err
	}
	return &request.ApprovalRequest, nil
}

// Decide settles a request once. A later decision is a conflict, and changes nothing.
func (s *Service) Decide(ctx context.Context, p ontology.Principal, id string, decision ontology.Decision) (*ontology.ApprovalRequest, error) {
	if len(decision.Reason) > maxReasonBytes {
		return nil, ontology.Failf(ontology.CodeLimit, "the reason is longer than the limit of %d KiB", maxReasonBytes>>10)
	}
	request, err := s.Journal.Request(ctx, id)
	if err == nil {
		request, err = s.Executor.Decide(ctx, p, request, decision, "")
	}
	if err != nil {
		return nil, err
	}
	return &request.ApprovalRequest, nil
}
