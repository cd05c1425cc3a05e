package executor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/agent"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// batch holds the decisions that cover the calls of a for_each tool step. For any other step it covers nothing.
type batch struct {
	concurrency int
	// digest is that of the tool's definition, which the decisions bind.
	digest   string
	covers   map[int]*journal.Request
	excepted map[int]bool
}

// batch asks once about all the calls that need approval: once for each set of approvers, where rules differ.
func (s *site) batch(ctx context.Context, count int, item func(int) *site) (*batch, error) {
	b := &batch{concurrency: ontology.DefaultConcurrency, covers: map[int]*journal.Request{}, excepted: map[int]bool{}}
	if s.binding.Tool == "" || count == 0 {
		return b, nil
	}
	earlier := s.Attempt.AskedAt(s.Name)
	b.keepRefusals(earlier)
	tool, err := s.tool(ctx)
	if err == nil && len(earlier) > 0 {
		tool, err = s.Fresh(ctx, tool) // a decision binds the tool's definition, and the cached one may be old
	}
	if err != nil {
		return nil, err
	}
	if b.digest = tool.Digest; !tool.ReadOnly {
		b.concurrency = 1
	}
	if s.spec.Until != nil { // later iterations' arguments are not known yet
		return b, nil
	}
	groups, digest, err := b.unapproved(tool, count, item)
	if err != nil {
		return nil, err
	}
	for n, approvers := range slices.Sorted(maps.Keys(groups)) {
		asking := groups[approvers]
		asking.Kind, asking.Tool = ontology.RequestCall, tool.Qualified()
		asking.Reason = fmt.Sprintf("The policy requires approval to call %s for %d items.", asking.Tool, len(asking.Items))
		request, err := s.Ask(ctx, journal.Request{N: n, ApprovalRequest: *asking}, tool.Digest, digest, approvers)
		if err != nil {
			return nil, err
		}
		b.cover(request)
	}
	return b, nil
}

func (b *batch) cover(request *journal.Request) {
	for _, listed := range request.Items {
		b.covers[listed.Index] = request
	}
}

// keepRefusals notes the items that were rejected or left out. That stands even if the policy or the tool has changed since.
func (b *batch) keepRefusals(requests []*journal.Request) {
	for _, request := range requests {
		if request.Status == ontology.VerdictRejected {
			b.cover(request)
		}
		for _, index := range request.Decision.Except {
			b.excepted[index] = true
		}
	}
}

// unapproved lists, by approvers, the calls that need approval and have not been sent. The digest covers every item's arguments.
func (b *batch) unapproved(tool *tools.Tool, count int, item func(int) *site) (groups map[string]*ontology.ApprovalRequest, digest string, err error) {
	groups = map[string]*ontology.ApprovalRequest{}
	hash := sha256.New()
	for i := range count {
		one := item(i)
		arguments, err := one.object("args", one.spec.Args)
		if err != nil {
			continue // the item fails with it in its turn
		}
		_, _ = fmt.Fprintf(hash, "%d %s\n", i, arguments)
		ruling, refusal := one.Judge(tool, arguments)
		if refusal != nil || ruling.Tier != ontology.TierApproval {
			continue
		}
		if b.covers[i] != nil || b.excepted[i] || one.Attempt.Entry(one.outcomeKey()) != nil {
			continue
		}
		if untouched, err := one.Untouched(); err != nil {
			return nil, "", err
		} else if untouched {
			approvers := strings.Join(ruling.Approvers, "\n")
			if groups[approvers] == nil {
				groups[approvers] = &ontology.ApprovalRequest{Approvers: ruling.Approvers}
			}
			groups[approvers].Items = append(groups[approvers].Items, ontology.BatchItem{Index: i, Arguments: arguments})
		}
	}
	return groups, string(hash.Sum(nil)), nil
}

// run does an item's work as far as the batch's decision allows.
func (b *batch) run(ctx context.Context, item *site) (*journal.Outcome, error) {
	switch request := b.covers[item.scope.Index]; {
	case b.excepted[item.scope.Index]:
		return &journal.Outcome{Status: ontology.Skipped}, nil
	case request == nil:
	case request.Status == ontology.VerdictPending:
		return nil, &agent.Pause{Requests: []*journal.Request{request}}
	case request.Status == ontology.VerdictRejected:
		outcome := item.failed(agent.Rejection(request))
		outcome.DecidedBy = request.By
		return outcome, nil
	default:
		item.granted, item.grantedDigest = request, b.digest
	}
	return item.iterations(ctx)
}
