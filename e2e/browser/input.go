package browser

import (
	"fmt"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// find is the expression for the first element that can be seen, matches a selector,
// and has words in its text or its label.
func find(selector, words string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && [e.innerText ?? e.textContent, e.ariaLabel].some((s) => s?.includes(%s)))`,
		Quote(selector), Quote(words))
}

// See waits for an element that has some words, which may be none.
func (t *Tab) See(selector, words string) {
	Await[bool](t, fmt.Sprintf("%s with %q", selector, words), "!!"+find(selector, words))
}

// Miss waits until there is no such element.
func (t *Tab) Miss(selector, words string) {
	Await[bool](t, fmt.Sprintf("no %s with %q", selector, words), `document.readyState === "complete" && !`+find(selector, words))
}

// A Point is a place in the window.
type Point struct{ X, Y float64 }

// Locate scrolls to an element, and returns its middle once nothing covers that and it holds still.
func (t *Tab) Locate(selector, words string) Point {
	return Await[Point](t, fmt.Sprintf("%s with %q to be within reach", selector, words), `document.readyState === "complete" && ((e) => {
		const box = e.getBoundingClientRect(), at = {X: box.x + box.width / 2, Y: box.y + Math.min(box.height, innerHeight) / 2};
		const still = window.lastLocated?.at === JSON.stringify(at);
		window.lastLocated = {element: e, at: JSON.stringify(at)};
		if (e.contains(document.elementFromPoint(at.X, at.Y))) return still && !e.closest("[aria-busy], [data-own-settling], :disabled") && at;
		e.scrollIntoView({block: "center", inline: "center"});
	})(`+find(selector, words)+`)`)
}

// Click clicks an element with the mouse.
func (t *Tab) Click(selector, words string) {
	t.hit(selector, words, func(at Point) {
		Run(t, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at.X, at.Y))
		Run(t, chromedp.MouseClickXY(at.X, at.Y))
	})
}

// Tap touches an element.
func (t *Tab) Tap(selector, words string) {
	t.hit(selector, words, func(at Point) { Run(t, chromedp.TapXY(at.X, at.Y)) })
}

// mostTries bounds the clicks at an element that never takes one.
const mostTries = 20

// watchClick hides from the page any press or click that misses the located element.
// It sets window.missed for those, and for a click that the page has stopped.
const watchClick = `{
	window.watching = new AbortController();
	window.missed = false;
	const watch = (event) => {
		if (window.missed || !window.lastLocated.element.contains(event.target)) event.preventDefault(), event.stopPropagation();
		window.missed = event.cancelBubble;
		if (event.type === "click") window.watching.abort();
	};
	for (const type of ["mousedown", "click"]) addEventListener(type, watch, {capture: true, signal: window.watching.signal});
}; true`

// hit tries again, as a person would, if the element moved from under the pointer,
// or the page ignored the click for having just moved it there.
func (t *Tab) hit(selector, words string, click func(Point)) {
	for range mostTries {
		at := t.Locate(selector, words)
		Eval[bool](t, watchClick)
		click(at)
		if Await[string](t, "the click", `window.watching?.abort(), String(window.missed)`) != "true" {
			return
		}
	}
	t.fail(fmt.Errorf("%s with %q took none of %d clicks", selector, words, mostTries))
}

// Fill clicks a text box, and puts words in the place of what it holds.
func (t *Tab) Fill(selector, words string) {
	t.Click(selector, "")
	Eval[any](t, `document.activeElement.select() ?? true`)
	_, err := chromedp.Call(t.Context, input.InsertText, input.InsertTextParams{Text: words})
	t.check("type", err)
}

// Choose picks the option of a select that has a value.
func (t *Tab) Choose(selector, value string) {
	t.Until(fmt.Sprintf(`((e) => (e.value = %s) === e.value && ["input", "change"].map((type) => e.dispatchEvent(new Event(type, {bubbles: true}))))(%s)`,
		Quote(value), find(selector, "")))
}

// Press types keys, which may be those of chromedp's package kb.
func (t *Tab) Press(keys string, modifiers ...chromedp.Modifier) {
	t.Until(`document.readyState === "complete"`)
	Run(t, chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}
