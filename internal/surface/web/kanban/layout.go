package kanban

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The measures of a drawing, in pixels.
const (
	boxWidth, boxHeight = 232, 84
	layerGap, boxGap    = 64, 14
	// A line that passes through a layer takes a lane of it, so that no box hides it.
	laneHeight = 2
	partGap    = 28
	margin     = 4
)

// A link says that the node at one index waits on that at another.
type link struct{ needed, waiting int }

// A spot is the upper left corner of a node's box, or of a lane.
type spot struct {
	x, y, height int
	layer        int
	before       []*spot
}

func (s *spot) middle() int { return s.y + s.height/2 }

// A drawing places nodes in layers from left to right, each to the right of all that it
// waits on. Parts that have no link between them lie one below the other.
type drawing struct {
	width, height int
	// boxes has a spot for each node, and lines an SVG path for each link.
	boxes []*spot
	lines []string
}

// draw lays out nodes whose links have no cycle.
func draw(nodes int, links []link) drawing {
	d := drawing{height: margin}
	layers, part := layersOf(nodes, links), partsOf(nodes, links)
	members := make([][]*spot, nodes)
	for i, layer := range layers {
		d.boxes = append(d.boxes, &spot{layer: layer, height: boxHeight})
		members[part[i]] = append(members[part[i]], d.boxes[i])
	}
	routes := make([][]*spot, len(links))
	for i, l := range links {
		routes[i] = route(d.boxes[l.needed], d.boxes[l.waiting])
		members[part[l.needed]] = append(members[part[l.needed]], routes[i][1:len(routes[i])-1]...)
	}
	for _, spots := range members {
		if len(spots) > 0 {
			d.place(spots)
		}
	}
	for _, r := range routes {
		d.lines = append(d.lines, path(r))
	}
	return d
}

// layersOf puts each node as far left as it can be, and then those that wait on nothing
// next to the first that waits on them.
func layersOf(nodes int, links []link) []int {
	layers := make([]int, nodes)
	for pass, moved := 0, true; moved && pass < nodes; pass++ {
		moved = false
		for _, l := range links {
			if layers[l.waiting] <= layers[l.needed] {
				layers[l.waiting], moved = layers[l.needed]+1, true
			}
		}
	}
	earliest := slices.Clone(layers)
	seen := make([]bool, nodes)
	for _, l := range links {
		if beside := earliest[l.waiting] - 1; earliest[l.needed] == 0 && (!seen[l.needed] || beside < layers[l.needed]) {
			layers[l.needed], seen[l.needed] = beside, true
		}
	}
	return layers
}

// partsOf names, for each node, the first node that any links join it to.
func partsOf(nodes int, links []link) []int {
	part := make([]int, nodes)
	for i := range part {
		part[i] = i
	}
	for moved := true; moved; {
		moved = false
		for _, l := range links {
			if a, b := part[l.needed], part[l.waiting]; a != b {
				part[l.needed], part[l.waiting], moved = min(a, b), min(a, b), true
			}
		}
	}
	return part
}

// route returns two boxes, with a lane in each layer between them.
func route(from, to *spot) []*spot {
	spots := []*spot{from}
	for layer := from.layer + 1; layer < to.layer; layer++ {
		spots = append(spots, &spot{layer: layer, height: laneHeight, before: []*spot{spots[len(spots)-1]}})
	}
	to.before = append(to.before, spots[len(spots)-1])
	return append(spots, to)
}

// place puts one part below those that are there. Each spot is as near to the middle of
// those before it as the spots above it allow, which keeps lines short and seldom crossed.
func (d *drawing) place(spots []*spot) {
	top := d.height
	if top > margin {
		top += partGap
	}
	layers := make([][]*spot, len(spots))
	for _, s := range spots {
		layers[s.layer] = append(layers[s.layer], s)
	}
	for _, layer := range layers {
		wanted := map[*spot]int{}
		for _, s := range layer {
			wanted[s] = s.pull()
		}
		// Those that wait on nothing go last, and take what room is left.
		slices.SortStableFunc(layer, func(a, b *spot) int {
			return cmp.Or(cmp.Compare(min(len(b.before), 1), min(len(a.before), 1)), cmp.Compare(wanted[a], wanted[b]))
		})
		free := top
		for _, s := range layer {
			s.x, s.y = margin+s.layer*(boxWidth+layerGap), max(free, wanted[s]-s.height/2)
			free = s.y + s.height + boxGap
			d.width, d.height = max(d.width, s.x+boxWidth+margin), max(d.height, s.y+s.height+margin)
		}
	}
}

// pull is the mean height of the spots before one.
func (s *spot) pull() (y int) {
	for _, b := range s.before {
		y += b.middle()
	}
	return y / max(len(s.before), 1)
}

func path(route []*spot) string {
	var p strings.Builder
	fmt.Fprintf(&p, "M%d %d", route[0].x+boxWidth, route[0].middle())
	for i, to := range route[1:] {
		if from, bend := route[i], to.x-layerGap/2; from.middle() == to.middle() {
			fmt.Fprintf(&p, "H%d", to.x)
		} else {
			fmt.Fprintf(&p, "H%dC%d %d %d %d %d %d", to.x-layerGap, bend, from.middle(), bend-8, to.middle(), to.x-8, to.middle())
			fmt.Fprintf(&p, "H%d", to.x)
		}
	}
	return p.String()
}
