package text

import (
	"io"
	"slices"
	"strings"

	"hotbee/internal/analysis/diff"
	"hotbee/internal/view/sentence"
	"hotbee/internal/view/term"
)

// DiffMarkdown prints a diff for a comment on a pull request, with the lines folded away.
func DiffMarkdown(w io.Writer, r *diff.Result, options DiffOptions) error {
	var out strings.Builder
	writeCommandsMarkdown(&out, r, options)
	for _, p := range r.Programs {
		for version := 1; version < len(r.Versions); version++ {
			for _, headline := range diffHeadlines(r, p, version) {
				out.WriteString("**" + markdownText(headline.text) + "**\n\n")
				// An indented block is code, and nothing in a line of it can end it.
				if len(headline.details) > 0 {
					out.WriteString("    " + strings.Join(headline.details, "\n    ") + "\n\n")
				}
			}
		}
		if len(p.Functions) > 0 {
			functionsGrid(r, p, options).writeMarkdown(&out, 1)
		}
		if lines := linesGrid(r, p, options); len(lines.rows) > 0 {
			out.WriteString("<details><summary>Lines</summary>\n\n")
			lines.writeMarkdown(&out, 2)
			out.WriteString("</details>\n\n")
		}
	}
	out.WriteString(markdownText(DiffBasis(r)) + "\n")
	for _, note := range sentence.All(r.Notes) {
		out.WriteString("\n> **Note:** " + markdownText(note) + ".\n")
	}
	for _, warning := range sentence.All(r.Warnings) {
		out.WriteString("\n> **Warning:** " + markdownText(warning) + ".\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// writeMarkdown sets the last columns as code.
func (g *grid) writeMarkdown(out *strings.Builder, codeColumns int) {
	var titles, rules []string
	for _, column := range g.columns {
		rule := "---"
		if column.Right {
			rule = "--:"
		}
		titles = append(titles, markdownText(column.Title))
		rules = append(rules, rule)
	}
	writeRow := func(cells []string) { out.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	writeRow(titles)
	writeRow(rules)
	for _, row := range g.rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			switch cell = strings.TrimSpace(cell); {
			case cell == "":
			case i >= len(row)-codeColumns:
				cells[i] = markdownCode(cell)
			case slices.Contains([]string{verdictFaster, verdictSlower, verdictFewer, verdictMore}, cell):
				cells[i] = "**" + cell + "**"
			default:
				cells[i] = cell
			}
		}
		writeRow(cells)
	}
	out.WriteString("\n")
}

// markdownText escapes all that could start markup, a mention or a link.
func markdownText(text string) string {
	var out strings.Builder
	for _, r := range term.Clean(text) {
		if strings.ContainsRune("\\`*_[]<>|~&#!$", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
		if r == '@' {
			out.WriteString("&#8203;")
		}
	}
	return out.String()
}

// markdownCode fences text with more backticks than it has in a row. In a table, a bar needs escaping even there.
func markdownCode(text string) string {
	text = term.Clean(text)
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	text = strings.ReplaceAll(text, "|", `\|`)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}
