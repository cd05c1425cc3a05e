package graph

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// Batch is one transaction. Its parts apply in the order of its fields.
// Committing it again changes nothing, except through updates with no IfCreated.
type Batch struct {
	// Delete removes nodes, with their edges.
	Delete []string
	// Unlink removes edges. An empty To stands for every edge of the type from that node.
	Unlink []Edge
	// Create adds the nodes that do not exist, and leaves the others as they are.
	Create []Node
	// Put adds nodes, or replaces all but their labels and edges.
	Put []Node
	// Updates apply in order.
	Updates []Update
	// Edges are added, or have their properties replaced. One with a missing end is dropped.
	Edges []Edge
}

// Update changes some properties of a node atomically.
type Update struct {
	ID string
	// Label creates the node if it is missing. With none, a missing node stays missing.
	Label ontology.Label
	// IfCreated names a node of the batch's Create. The update then applies only
	// in the commit that adds that node: once, however batches repeat or overlap.
	IfCreated string
	Set       Props
	Changes   []Change
}

// Change sets a number to Scale × its value + Add. An absent value counts as Initial.
type Change struct {
	Property            string
	Initial, Scale, Add float64
}

// Count adds to a counter that starts at zero.
func Count(property string, amount float64) Change {
	return Change{Property: property, Scale: 1, Add: amount}
}

// Average moves an exponential moving average towards a sample.
func Average(property string, initial, weight, sample float64) Change {
	return Change{Property: property, Initial: initial, Scale: 1 - weight, Add: weight * sample}
}

// Revision is everything that one commit's updates do to one node.
type Revision struct {
	ID      string
	Label   ontology.Label
	updates []*Update
}

// Revisions is for stores. Given the nodes that Create added, it groups the
// updates that are due by node, in the order of ids, which is the order to lock in.
func (b *Batch) Revisions(created map[string]bool) []*Revision {
	byID := map[string]*Revision{}
	for i := range b.Updates {
		update := &b.Updates[i]
		if update.IfCreated != "" && !created[update.IfCreated] {
			continue
		}
		revision := byID[update.ID]
		if revision == nil {
			revision = &Revision{ID: update.ID}
			byID[update.ID] = revision
		}
		revision.Label = cmp.Or(revision.Label, update.Label)
		revision.updates = append(revision.updates, update)
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *Revision) int { return strings.Compare(a.ID, b.ID) })
}

// Apply changes the node's properties in place.
func (r *Revision) Apply(props Props) {
	for _, update := range r.updates {
		maps.Copy(props, update.Set)
		for _, change := range update.Changes {
			value := change.Initial
			if _, ok := props[change.Property]; ok {
				value = props.Float(change.Property)
			}
			props[change.Property] = change.Scale*value + change.Add
		}
	}
}

// MaxID is the most bytes in a node's id or Order, which the stores index.
const MaxID = 2048

var identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

// CheckNames refuses labels or edge types that are not plain identifiers.
func CheckNames[T ~string](names ...T) error {
	for _, name := range names {
		if !identifier.MatchString(string(name)) {
			return ontology.Failf(ontology.CodeInvalid, "graph: %q is not a valid label or edge type", name)
		}
	}
	return nil
}

// Check refuses a batch that not every store could hold.
func (b *Batch) Check() error {
	names := map[string]bool{}
	for _, nodes := range [][]Node{b.Create, b.Put} {
		for i := range nodes {
			names[string(nodes[i].Label)] = true
			if err := nodes[i].check(); err != nil {
				return err
			}
		}
	}
	for _, update := range b.Updates {
		if update.Label != "" {
			names[string(update.Label)] = true
		}
		if err := (&Node{ID: update.ID, Props: update.Set}).check(); err != nil {
			return err
		}
		for _, change := range update.Changes {
			if reserved(change.Property) || !finite(change.Initial+change.Scale+change.Add) {
				return ontology.Failf(ontology.CodeInvalid, "graph: node %s: cannot apply the change to %q", update.ID, change.Property)
			}
		}
	}
	for _, edges := range [][]Edge{b.Unlink, b.Edges} {
		for _, edge := range edges {
			names[string(edge.Type)] = true
			if err := edge.Props.check(); err != nil {
				return ontology.Failf(ontology.CodeInvalid, "graph: edge %s from %s: %v", edge.Type, edge.From, err)
			}
		}
	}
	return CheckNames(slices.Collect(maps.Keys(names))...)
}

func (n *Node) check() error {
	if n.ID == "" || len(n.ID) > MaxID || len(n.Order) > MaxID {
		return ontology.Failf(ontology.CodeInvalid, "graph: node %.80q: an id takes 1 to %d bytes", n.ID, MaxID)
	}
	if err := n.Props.check(); err != nil {
		return ontology.Failf(ontology.CodeInvalid, "graph: node %s: %v", n.ID, err)
	}
	if slices.ContainsFunc(n.Vector, func(x float32) bool { return !finite(float64(x)) }) {
		return ontology.Failf(ontology.CodeInvalid, "graph: node %s: its vector is not finite", n.ID)
	}
	return nil
}

func (p Props) check() error {
	for name, value := range p {
		if reserved(name) {
			return fmt.Errorf("the property name %q is reserved", name)
		}
		switch value := value.(type) {
		case string, bool, int, int64, []string:
		case float64:
			if !finite(value) {
				return fmt.Errorf("property %s is not finite", name)
			}
		default:
			return fmt.Errorf("property %s has the unsupported type %T", name, value)
		}
	}
	return nil
}

func reserved(property string) bool { return property == "" || property == "id" || property[0] == '_' }

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
