package text

import "strings"

// Block sets text as a block of code in Markdown, which nothing in it can end.
func Block(language, content string) string {
	if content = strings.TrimRight(Clean(content), "\n"); content == "" {
		return ""
	}
	fence := backticks(content, 3)
	return fence + language + "\n" + content + "\n" + fence + "\n"
}

// Code is Block for a part of a line.
func Code(content string) string {
	content = Line(content)
	fence := backticks(content, 1)
	if len(fence) > 1 {
		content = " " + content + " "
	}
	return fence + content + fence
}

// backticks returns a fence that is longer than any run of them in content.
func backticks(content string, least int) string {
	run := 0
	for i := range len(content) {
		if run++; content[i] != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}
