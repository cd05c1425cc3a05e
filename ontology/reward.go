package ontology

// A reward is a moving average of outcomes from 0 to 1.
const (
	// InitialReward is the reward of a key that nothing has fed yet.
	InitialReward = 0.5
	// RewardWeight is the share of the newest outcome.
	RewardWeight = 0.3
)

// Reward is what a run or a step earns by ending with this status.
func (s Status) Reward() float64 {
	switch s {
	case Completed:
		return 1
	case Degraded:
		return 0.25
	default:
		return 0
	}
}
