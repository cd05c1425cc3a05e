package service

import (
	"context"
	"sync"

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
	var audience *journal.Audience
	if all, names := s.Policy.Readable(p); !all {
		if p.Has(ontology.ScopeApprove) {
			names = []string{"*"} // a request of any workflow may name p as an approver
		}
		audience = &journal.Audience{Tenant: p.Tenant, Owner: p.ID, Names: names}
	}
	page.Items = []ontology.ApprovalRequest{}
	for pending, err := range s.Journal.PendingRequests(ctx, run, audience, cursor) {
		if err != nil {
			return page, err
		}
		if len(page.Items) == journal.PageSize(limit) {
			page.Next = cursor
			break
		}
		request, err := s.openFor(ctx, p, pending)
		if err != nil {
			return page, err
		}
		if cursor = pending.Cursor; request != nil {
			page.Items = append(page.Items, request.ApprovalRequest)
		}
	}
	return page, nil
}

// openFor unseals a listed request. It returns nil for one that p may not see, or that is no longer open.
func (s *Service) openFor(ctx context.Context, p ontology.Principal, pending journal.Pending) (*journal.Request, error) {
	run := policy.Run{Workflow: pending.Workflow, Owner: pending.Owner, Tenant: pending.Tenant}
	reads := s.Policy.MayRead(p, run)
	if approvers, known := s.approvers.get(pending.Cursor); known && !reads && !s.Policy.MayDecide(p, run, approvers) {
		return nil, nil
	}
	request, err := s.Journal.Request(ctx, pending.ID)
	if code := ontology.CodeOf(err); code == ontology.CodeNotFound || code == ontology.CodeErased {
		return nil, nil
	} else if err != nil || request.Status != ontology.VerdictPending {
		return nil, err
	}
	if !reads && !s.Policy.MayDecide(p, run, request.Approvers) {
		s.approvers.set(pending.Cursor, request.Approvers)
		return nil, nil
	}
	return request, nil
}

// approverMemo remembers whom requests name as their approvers. The journal seals
// that, so a list could otherwise pass over a request only by unsealing it each time.
// It never admits anyone: that is decided on the request itself. The zero value is ready.
type approverMemo struct {
	mu    sync.RWMutex
	known map[string][]string
}

// maxMemo bounds an approverMemo, which starts afresh when full.
const maxMemo = 50_000

func (m *approverMemo) get(key string) (approvers []string, known bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	approvers, known = m.known[key]
	return approvers, known
}

func (m *approverMemo) set(key string, approvers []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known == nil || len(m.known) >= maxMemo {
		m.known = map[string][]string{}
	}
	m.known[key] = approvers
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
