package browser

import (
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// dragSteps is how many moves a drag is made of.
const dragSteps = 4

func (p Point) towards(to Point, step int) Point {
	part := float64(step) / dragSteps
	return Point{p.X + (to.X-p.X)*part, p.Y + (to.Y-p.Y)*part}
}

// Drag presses the mouse's button at one place, and lets go of it at another.
func (t *Tab) Drag(from, to Point) {
	mouse := func(kind input.DispatchMouseEventType, at Point) {
		Run(t, chromedp.MouseEvent(kind, at.X, at.Y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	}
	mouse(input.DispatchMouseEventTypeMousePressed, from)
	for step := range dragSteps {
		mouse(input.DispatchMouseEventTypeMouseMoved, from.towards(to, step+1))
	}
	mouse(input.DispatchMouseEventTypeMouseReleased, to)
}

// Carry rests a finger at one place until an element that matches lifted is seen, takes it
// to another, and lets go once one that matches arrived is seen.
func (t *Tab) Carry(from, to Point, lifted, arrived string) {
	touch := func(kind input.DispatchTouchEventType, at ...Point) {
		params := input.DispatchTouchEventParams{Type: kind, TouchPoints: []*input.TouchPoint{}}
		for _, p := range at {
			params.TouchPoints = append(params.TouchPoints, &input.TouchPoint{X: p.X, Y: p.Y})
		}
		_, err := chromedp.Call(t.Context, input.DispatchTouchEvent, params)
		t.check("touch", err)
	}
	touch(input.DispatchTouchEventTypeTouchStart, from)
	t.See(lifted, "")
	for step := range dragSteps {
		touch(input.DispatchTouchEventTypeTouchMove, from.towards(to, step+1))
	}
	t.See(arrived, "")
	touch(input.DispatchTouchEventTypeTouchEnd)
}
