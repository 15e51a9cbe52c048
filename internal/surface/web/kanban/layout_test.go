package kanban

import (
	"testing"

	"pgregory.net/rapid"
)

func TestADrawingHasNoBoxOnAnotherAndEveryLineGoesRight(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.IntRange(2, 30).Draw(t, "nodes")
		order := make([]int, nodes)
		for i := range order {
			order[i] = i
		}
		order = rapid.Permutation(order).Draw(t, "order")
		var links []link
		for range rapid.IntRange(0, 50).Draw(t, "links") {
			later := rapid.IntRange(1, nodes-1).Draw(t, "later")
			links = append(links, link{order[rapid.IntRange(0, later-1).Draw(t, "earlier")], order[later]})
		}
		d := draw(nodes, links)
		for _, l := range links {
			if d.boxes[l.needed].x+boxWidth >= d.boxes[l.waiting].x {
				t.Fatalf("%v does not go right", l)
			}
		}
		for i, a := range d.boxes {
			if a.x < 0 || a.y < 0 || a.x+boxWidth > d.width || a.y+boxHeight > d.height {
				t.Fatalf("box %d is outside", i)
			}
			for j, b := range d.boxes[:i] {
				if a.x == b.x && max(a.y-b.y, b.y-a.y) < boxHeight {
					t.Fatalf("boxes %d and %d overlap", i, j)
				}
			}
		}
	})
}
