package tool

// ProperName returns the name of the tool that a model means by a word of its
// own, or "" if there is none.
func ProperName(called string) string {
	d, _ := NewSet(Options{Dir: "/"}).find(called)
	return d.name
}
