package ontology

import "slices"

// Skeleton is a DAG with no content: all that scheduling needs.
type Skeleton []SkeletonStep

// SkeletonStep is one step of a Skeleton.
type SkeletonStep struct {
	ID string `json:"id"`
	// Needs has bit i set for a dependency on step i, which keeps a dense DAG small.
	Needs []byte `json:"needs,omitempty"`
	Wave  int    `json:"wave,omitempty"`
	// Barrier makes the step wait for every step of the waves before its own.
	Barrier bool `json:"barrier,omitempty"`
	// Continue lets dependents run after the step fails.
	Continue bool `json:"continue,omitempty"`
	// Unresolved marks a step of the final wave, whose order could not be worked out.
	Unresolved bool `json:"unresolved,omitempty"`
}

// NewSkeleton strips a definition to its order.
func NewSkeleton(def *Definition) Skeleton {
	waves, unresolved := Waves(def.Steps)
	skeleton := make(Skeleton, len(def.Steps))
	index := make(map[string]int, len(def.Steps))
	for i, step := range def.Steps {
		index[step.ID] = i
		skeleton[i] = SkeletonStep{ID: step.ID, Wave: waves[i], Barrier: def.Barrier, Continue: step.OnFailure == Continue}
	}
	for _, i := range unresolved {
		skeleton[i].Unresolved, skeleton[i].Barrier = true, true
	}
	for i, step := range def.Steps {
		for _, id := range step.DependsOn {
			if need, ok := index[id]; ok && !skeleton[need].Unresolved {
				skeleton[i].need(need)
			}
		}
	}
	return skeleton
}

func (s *SkeletonStep) need(i int) {
	for len(s.Needs) <= i/8 {
		s.Needs = append(s.Needs, 0)
	}
	s.Needs[i/8] |= 1 << (i % 8)
}

// Dependencies lists the indexes of the steps that s needs.
func (s *SkeletonStep) Dependencies() []int {
	var needs []int
	for i := range len(s.Needs) * 8 {
		if s.Needs[i/8]&(1<<(i%8)) != 0 {
			needs = append(needs, i)
		}
	}
	return needs
}

func (s *SkeletonStep) needs(i int) bool {
	return i/8 < len(s.Needs) && s.Needs[i/8]&(1<<(i%8)) != 0
}

// Passes reports whether the step's dependents may run after it settles with status.
func (s *SkeletonStep) Passes(status Status) bool {
	return status.Succeeded() || s.Continue && (status == Failed || status == Rejected)
}

// Last lists the steps on which no step depends.
func (s Skeleton) Last() []int {
	var last []int
	for i := range s {
		if !slices.ContainsFunc(s, func(other SkeletonStep) bool { return other.needs(i) }) {
			last = append(last, i)
		}
	}
	return last
}

// Schedule decides which steps of a skeleton may start. It is deterministic, and
// drives a run's workflow and a sub-workflow alike.
type Schedule struct {
	steps  Skeleton
	status []Status
	unmet  []int // dependencies that have not passed, by step
	open   []int // unsettled steps, by wave
}

// NewSchedule starts with every step pending.
func NewSchedule(steps Skeleton) *Schedule {
	s := &Schedule{steps: steps, status: make([]Status, len(steps)), unmet: make([]int, len(steps)), open: make([]int, len(steps)+1)}
	for i := range steps {
		s.status[i] = Pending
		s.unmet[i] = len(steps[i].Dependencies())
		s.open[steps[i].Wave]++
	}
	return s
}

// Next marks the first step that may start as running, and returns it.
func (s *Schedule) Next() (step int, ok bool) {
	wave := slices.IndexFunc(s.open, func(open int) bool { return open > 0 })
	for i, status := range s.status {
		if status == Pending && s.unmet[i] == 0 && (!s.steps[i].Barrier || s.steps[i].Wave <= wave) {
			s.status[i] = Running
			return i, true
		}
	}
	return 0, false
}

// Settle records a step's final status, and frees or blocks its dependents. Only the first counts.
func (s *Schedule) Settle(step int, status Status) {
	if s.status[step].Settled() {
		return
	}
	s.status[step] = status
	s.open[s.steps[step].Wave]--
	passes := s.steps[step].Passes(status)
	for i := range s.steps {
		switch {
		case !s.steps[i].needs(step):
		case passes:
			s.unmet[i]--
		default:
			s.Settle(i, Blocked)
		}
	}
}

// Status is Pending, Running or a step's final status.
func (s *Schedule) Status(step int) Status { return s.status[step] }

// Verdict judges the settled steps. Culprit is the first step whose failure fails
// the whole, or -1. Degraded says that a failure or an unknown order was put up with.
func (s *Schedule) Verdict() (culprit int, degraded bool) {
	culprit = -1
	for i, status := range s.status {
		switch {
		case s.steps[i].Passes(status):
			degraded = degraded || s.steps[i].Unresolved || !status.Succeeded()
		case culprit < 0 && status != Blocked:
			culprit = i
		}
	}
	return culprit, degraded
}
