// Package console writes what the command line shows. Text from users, files
// and services passes through it, and cannot steer the terminal.
package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Style is a terminal's code for a look.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
	Alarm  Style = "1;31"
)

// Span is text in a style.
type Span struct {
	Style Style
	Text  string
}

// Of returns text in the style.
func (s Style) Of(text string) Span { return Span{s, text} }

// Status colours a state such as CREATE_FAILED.
func Status(state string) Span {
	switch {
	case strings.HasSuffix(state, "FAILED"):
		return Red.Of(state)
	case strings.HasSuffix(state, "IN_PROGRESS"):
		return Cyan.Of(state)
	case strings.HasPrefix(state, "ROLLBACK"):
		return Yellow.Of(state)
	}
	return Green.Of(state)
}

// Printer writes to one stream. It uses styles only on a terminal.
type Printer struct {
	w io.Writer
	// size is nil unless w is a terminal that can move its cursor.
	size   func() (width, height int, err error)
	styled bool
	err    error
}

// New returns a printer for w.
func New(w io.Writer) *Printer {
	p := &Printer{w: w}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		p.size = func() (int, int, error) { return term.GetSize(int(file.Fd())) }
		p.styled = os.Getenv("NO_COLOR") == ""
	}
	return p
}

// Err returns the first failure to write.
func (p *Printer) Err() error { return p.err }

func (p *Printer) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.w, text)
	}
}

func (p *Printer) paint(s Span) string {
	if !p.styled || s.Style == Plain || s.Text == "" {
		return Printable(s.Text)
	}
	return "\x1b[" + string(s.Style) + "m" + Printable(s.Text) + "\x1b[0m"
}

// Line writes one line. Strings and Spans among the arguments are made printable.
func (p *Printer) Line(format string, args ...any) {
	shown := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case Span:
			shown[i] = p.paint(arg)
		case int:
			shown[i] = arg
		default:
			shown[i] = Printable(fmt.Sprint(arg))
		}
	}
	p.write(strings.TrimRight(fmt.Sprintf(format, shown...), " ") + "\n")
}

// Table writes rows in aligned columns. The text of a row's last cell may have several lines.
func (p *Printer) Table(indent string, rows [][]Span) {
	var widths []int
	for _, row := range rows {
		widths = append(widths, make([]int, max(len(row)-len(widths), 0))...)
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell.Text))
		}
	}
	for _, row := range rows {
		start, margin, last := indent, len(indent), row[len(row)-1]
		for i, cell := range row[:len(row)-1] {
			start += p.paint(cell) + strings.Repeat(" ", widths[i]+2-utf8.RuneCountInString(cell.Text))
			margin += widths[i] + 2
		}
		for line := range strings.SplitSeq(strings.TrimRight(last.Text, "\n"), "\n") {
			p.write(strings.TrimRight(start+p.paint(last.Style.Of(line)), " ") + "\n")
			start = strings.Repeat(" ", margin)
		}
	}
}

// JSON writes a value as indented JSON.
func (p *Printer) JSON(v any) { p.json(v, "  ") }

// JSONLine writes a value as JSON on one line.
func (p *Printer) JSONLine(v any) { p.json(v, "") }

func (p *Printer) json(v any, indent string) {
	var encoded, escaped bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(v); err != nil {
		p.err = err
	}
	for _, r := range encoded.String() {
		if r != '\n' && steers(r) { // JSON itself escapes only those below the space
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	p.write(escaped.String())
}

func steers(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// Printable replaces each character that would steer a terminal by one that does not.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case !steers(r):
			return r
		case unicode.IsSpace(r):
			return ' '
		}
		return unicode.ReplacementChar
	}, text)
}

// PrintableLines is Printable for text that keeps its lines.
func PrintableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}

// Counted returns a number with its noun: no errors, 1 error, 2 errors.
func Counted(n int, noun string) string {
	switch n {
	case 0:
		return "no " + noun + "s"
	case 1:
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

func clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}
