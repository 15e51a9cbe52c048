package ui

import (
	"strings"

	"github.com/a-h/templ"
)

// A Watch picks the events that outdate what is shown. The zero one picks none.
type Watch struct {
	// On lists types of event, or families such as "task", with spaces between.
	On string
	// Of lists the tasks and sessions whose events count. With none, all do.
	Of []string
}

func (w Watch) attrs() templ.Attributes {
	return present(templ.Attributes{"data-on": w.On, "data-of": strings.Join(w.Of, " ")})
}

// A Region is an element that is fetched again by itself: after an event that it
// watches, after the person has acted, and when a lost connection heals. What
// changed is patched in, so focus, scrolling and typed text stay.
type Region struct {
	// ID is the element's, here and in what Src answers.
	ID, Src string
	Watch
	// Lazy leaves it as it is, a placeholder, until it is nearly in view.
	Lazy bool
	// Fixed is for a Src whose answer never changes.
	Fixed bool
	// Merge keeps the children that an answer lacks, and patches or appends the others by their ids.
	Merge bool
}

// Attrs returns the attributes that make an element the region.
func (r Region) Attrs() templ.Attributes {
	attrs := r.attrs()
	attrs["id"], attrs["data-src"] = r.ID, r.Src
	attrs["data-lazy"], attrs["data-fixed"], attrs["data-merge"] = r.Lazy, r.Fixed, r.Merge
	return attrs
}

func present(attrs templ.Attributes) templ.Attributes {
	for name, value := range attrs {
		if value == "" {
			delete(attrs, name)
		}
	}
	return attrs
}
