package export

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"strconv"

	"github.com/tidemark-run/tidemark/ontology"
)

// element is an XML element with its prefix written out, as BPMN tools expect it.
type element struct {
	XMLName  xml.Name
	Attrs    []xml.Attr `xml:",any,attr"`
	Text     string     `xml:",chardata"`
	Children []*element
}

// newElement takes attributes as pairs of a name and a value, and leaves out the empty ones.
func newElement(name string, attrs ...string) *element {
	e := &element{XMLName: xml.Name{Local: name}}
	for i := 0; i < len(attrs); i += 2 {
		if attrs[i+1] != "" {
			e.Attrs = append(e.Attrs, xml.Attr{Name: xml.Name{Local: attrs[i]}, Value: attrs[i+1]})
		}
	}
	return e
}

func (e *element) add(name string, attrs ...string) *element {
	child := newElement(name, attrs...)
	e.Children = append(e.Children, child)
	return child
}

// box is a shape's centre and size in the diagram.
type box struct {
	id                  string
	x, y, width, height int
}

// diagram builds a process and its layout: a column for each wave.
type diagram struct {
	process, plane *element
	flows          int
}

const columnWidth, rowHeight, gatewayOffset = 320, 120, 115

var bpmnTasks = map[string]string{"agent": "serviceTask", "tool": "serviceTask", "gate": "userTask", "workflow": "callActivity"}

// BPMN writes a definition as a BPMN 2.0 process with a diagram, for reading in
// a modelling tool. A step's task and condition become its documentation.
func BPMN(def *ontology.Definition) (string, error) {
	root := newElement("bpmn:definitions",
		"xmlns:bpmn", "http://www.omg.org/spec/BPMN/20100524/MODEL", "xmlns:bpmndi", "http://www.omg.org/spec/BPMN/20100524/DI",
		"xmlns:dc", "http://www.omg.org/spec/DD/20100524/DC", "xmlns:di", "http://www.omg.org/spec/DD/20100524/DI",
		"id", "definitions", "targetNamespace", "urn:tidemark", "exporter", "Tidemark")
	id := "process_" + ontology.Slug(cmp.Or(def.Realizes, def.Name))
	d := &diagram{process: root.add("bpmn:process", "id", id, "name", def.Name, "isExecutable", "false")}
	d.plane = root.add("bpmndi:BPMNDiagram", "id", "diagram").add("bpmndi:BPMNPlane", "id", "plane", "bpmnElement", id)
	if def.Description != "" {
		d.process.add("bpmn:documentation").Text = def.Description
	}

	// Vertices are the steps, then the start, then the end.
	start, end := len(def.Steps), len(def.Steps)+1
	edges, boxes := bpmnEdges(def.Steps), make([]box, end+1)
	waves, _ := ontology.Waves(def.Steps)
	rows := map[int]int{}
	for i := range def.Steps {
		boxes[i] = box{"step_" + strconv.Itoa(i), 60 + columnWidth*(waves[i]+1), 80 + rowHeight*rows[waves[i]], 130, 80}
		rows[waves[i]]++
		d.task(&def.Steps[i], boxes[i])
	}
	boxes[start], boxes[end] = box{"start", 60, 80, 36, 36}, box{"end", 60 + columnWidth*(len(rows)+1), 80, 36, 36}
	d.shape("startEvent", boxes[start])
	d.shape("endEvent", boxes[end])
	d.connect(boxes, edges)

	text, err := xml.MarshalIndent(root, "", "  ")
	return xml.Header + string(text) + "\n", err
}

func bpmnEdges(steps []ontology.Step) [][2]int {
	index := make(map[string]int, len(steps))
	for i, step := range steps {
		index[step.ID] = i
	}
	var edges [][2]int
	needed := make([]bool, len(steps))
	for i, step := range steps {
		before := len(edges)
		for _, id := range step.DependsOn {
			if need, ok := index[id]; ok {
				edges, needed[need] = append(edges, [2]int{need, i}), true
			}
		}
		if len(edges) == before {
			edges = append(edges, [2]int{len(steps), i})
		}
	}
	for i := range steps {
		if !needed[i] {
			edges = append(edges, [2]int{i, len(steps) + 1})
		}
	}
	return edges
}

func (d *diagram) task(step *ontology.Step, at box) {
	task := d.shape(bpmnTasks[StepKind(step)], at, "name", cmp.Or(step.Title, step.ID), "calledElement", step.Workflow)
	for _, note := range [][2]string{{"", step.Task}, {"Run by: ", Target(step)}, {"Only when: ", step.When}, {"For each of: ", step.ForEach}, {"Until: ", step.Until}} {
		if note[1] != "" {
			task.add("bpmn:documentation").Text = note[0] + note[1]
		}
	}
	if step.ForEach != "" {
		task.add("bpmn:multiInstanceLoopCharacteristics")
	} else if step.Until != "" {
		task.add("bpmn:standardLoopCharacteristics")
	}
}

// connect draws the edges. Where several meet it puts a parallel gateway, without
// which BPMN would run a step once for each of its dependencies.
func (d *diagram) connect(boxes []box, edges [][2]int) {
	leaving, arriving := make([]int, len(boxes)), make([]int, len(boxes))
	for _, edge := range edges {
		leaving[edge[0]]++
		arriving[edge[1]]++
	}
	exits, entries := make([]box, len(boxes)), make([]box, len(boxes))
	for i, at := range boxes {
		exits[i], entries[i] = at, at
		if arriving[i] > 1 {
			entries[i] = box{at.id + "_join", at.x - gatewayOffset, at.y, 50, 50}
			d.shape("parallelGateway", entries[i])
			d.flow(entries[i], at)
		}
		if leaving[i] > 1 {
			exits[i] = box{at.id + "_fork", at.x + gatewayOffset, at.y, 50, 50}
			d.shape("parallelGateway", exits[i])
			d.flow(at, exits[i])
		}
	}
	for _, edge := range edges {
		d.flow(exits[edge[0]], entries[edge[1]])
	}
}

func (d *diagram) shape(name string, at box, attrs ...string) *element {
	d.plane.add("bpmndi:BPMNShape", "id", at.id+"_shape", "bpmnElement", at.id).add("dc:Bounds",
		"x", strconv.Itoa(at.x-at.width/2), "y", strconv.Itoa(at.y-at.height/2), "width", strconv.Itoa(at.width), "height", strconv.Itoa(at.height))
	return d.process.add("bpmn:"+name, append([]string{"id", at.id}, attrs...)...)
}

func (d *diagram) flow(from, to box) {
	d.flows++
	id := fmt.Sprintf("flow_%d", d.flows)
	d.process.add("bpmn:sequenceFlow", "id", id, "sourceRef", from.id, "targetRef", to.id)
	edge := d.plane.add("bpmndi:BPMNEdge", "id", id+"_edge", "bpmnElement", id)
	edge.add("di:waypoint", "x", strconv.Itoa(from.x+from.width/2), "y", strconv.Itoa(from.y))
	edge.add("di:waypoint", "x", strconv.Itoa(to.x-to.width/2), "y", strconv.Itoa(to.y))
}
