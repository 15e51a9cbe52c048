package kanban

import (
	"slices"

	"reeve/internal/op"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/board"
)

// The bounds of a graph: the tasks that are read, and the nodes and links that are drawn.
const graphTasks, graphNodes, graphLinks = 120, 180, 400

// A graph is the tasks that wait on one another.
type graph struct {
	drawing
	// nodes with no title are tasks that the filter or the bounds leave out, and that one which is shown waits on.
	nodes []op.Task
	links []link
	// isCut is set if a bound has left something out.
	isCut bool
}

func (s *scene) readGraph() (g graph) {
	in := op.TasksInput{TaskFilter: s.filter, Order: op.BoardOrder, Paging: op.Paging{Limit: graphTasks}}
	in.Linked = true
	page := ui.Read(s.Request, op.ListTasks(), in)
	s.shown, g = page.Items, graphOf(page.Items)
	g.isCut = g.isCut || page.Next != ""
	return g
}

func graphOf(tasks []op.Task) graph {
	g, index := graph{nodes: slices.Clone(tasks)}, map[string]int{}
	for i, t := range tasks {
		index[t.ID] = i
	}
	for waiting, t := range tasks {
		for _, id := range t.After {
			needed, known := index[id]
			if len(g.links) == graphLinks || !known && len(g.nodes) == graphNodes {
				g.isCut = true
				continue
			}
			if !known {
				needed, index[id] = len(g.nodes), len(g.nodes)
				g.nodes = append(g.nodes, op.Task{Card: board.Card{ID: id}})
			}
			g.links = append(g.links, link{needed, waiting})
		}
	}
	g.drawing = draw(len(g.nodes), g.links)
	return g
}

// isMet reports whether the task that a link leads from has succeeded.
func (g graph) isMet(l link) bool {
	return !slices.Contains(g.nodes[l.waiting].Glance.BlockedBy, g.nodes[l.needed].ID)
}
