package agent

import (
	"sync"
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

// Spent is what a place has used: tokens, and time in model requests and tool calls.
type Spent struct {
	Usage  ontology.Usage `json:"usage,omitzero"`
	Active time.Duration  `json:"active,omitempty"`
}

func (s Spent) plus(other Spent) Spent {
	return Spent{s.Usage.Plus(other.Usage), s.Active + other.Active}
}

// Meter adds up what a place and those inside it have spent, against their bounds.
type Meter struct {
	mu      *sync.Mutex
	parent  *Meter
	inner   map[string]*Meter
	tokens  int64
	timeout time.Duration
	spent   Spent
}

// NewMeter returns a meter with no bounds.
func NewMeter() *Meter { return &Meter{mu: &sync.Mutex{}} }

// Inner returns the meter of a place inside this one: the same for the same name. A zero bound is none.
func (m *Meter) Inner(name string, tokens int64, timeout time.Duration) *Meter {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.inner == nil {
		m.inner = map[string]*Meter{}
	}
	if m.inner[name] == nil {
		m.inner[name] = &Meter{mu: m.mu, parent: m, tokens: tokens, timeout: timeout}
	}
	return m.inner[name]
}

// Reach raises the place's total. It never lowers it, so a replay is not counted twice.
func (m *Meter) Reach(total Spent) {
	m.mu.Lock()
	defer m.mu.Unlock()
	more := Spent{Active: max(total.Active-m.spent.Active, 0), Usage: ontology.Usage{
		InputTokens:  max(total.Usage.InputTokens-m.spent.Usage.InputTokens, 0),
		OutputTokens: max(total.Usage.OutputTokens-m.spent.Usage.OutputTokens, 0),
	}}
	for at := m; at != nil; at = at.parent {
		at.spent = at.spent.plus(more)
	}
}

// Spent is the place's total.
func (m *Meter) Spent() Spent {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.spent
}

// withinBudget fails if the place, one around it or the run has used more tokens than it may.
func (p *Place) withinBudget() error {
	if used := p.tokens(); p.RunBudget > 0 && used > p.RunBudget {
		return ontology.Failf(ontology.CodeBudget, "the run has used %d tokens, over its budget of %d", used, p.RunBudget)
	}
	p.Meter.mu.Lock()
	defer p.Meter.mu.Unlock()
	for at := p.Meter; at != nil; at = at.parent {
		if used := at.spent.Usage.Total(); at.tokens > 0 && used > at.tokens {
			return ontology.Failf(ontology.CodeBudget, "the step has used %d tokens, over its budget of %d", used, at.tokens)
		}
	}
	return nil
}

// timeLeft is the least active time that the place and those around it have left. Zero is no bound.
func (m *Meter) timeLeft() (left time.Duration, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for at := m; at != nil; at = at.parent {
		switch rest := at.timeout - at.spent.Active; {
		case at.timeout == 0:
		case rest <= 0:
			return 0, errTimeout()
		case left == 0 || rest < left:
			left = rest
		}
	}
	return left, nil
}

func errTimeout() error {
	return ontology.Failf(ontology.CodeTimeout, "the step has used up the active time that its timeout allows")
}
