package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/alecthomas/kong"

	"github.com/kiln-project/kiln/engine"
	"github.com/kiln-project/kiln/internal/gather"
)

type lintCommand struct {
	Template    string            `arg:"" help:"The template: a path or a URL."`
	Environment []string          `short:"e" sep:"none" env:"-" placeholder:"ENV" help:"An environment file. Later ones win."`
	Parameter   map[string]string `short:"P" mapsep:"none" env:"-" placeholder:"KEY=VALUE" help:"A parameter's value. A parameter may also have none."`
	Format      string            `enum:"text,json" default:"text" env:"-" help:"The form of the report: text or json."`
}

// lintProblem is an entry of the JSON report.
type lintProblem struct {
	Severity   string `json:"severity"`
	File       string `json:"file"`
	Line       int    `json:"line"`
	Column     int    `json:"column"`
	Path       string `json:"path"`
	Message    string `json:"message"`
	Suggestion string `json:"suggestion,omitempty"`
}

func (c *lintCommand) Run(ctx context.Context, k *kong.Context) error {
	bundle, err := gather.Read(ctx, c.Template, c.Environment...)
	if err != nil {
		return err
	}
	parameters, _ := json.Marshal(c.Parameter) // strings always marshal
	problems := bundle.Lint(ctx, parameters)
	if ctx.Err() != nil {
		return ctx.Err()
	}

	report, errorCount := []lintProblem{}, 0
	for _, d := range problems {
		if !d.Warning {
			errorCount++
		}
		report = append(report, lintProblem{severity(d), d.File, d.Line, d.Column, d.Path, d.Message, d.Suggestion})
		if c.Format == "text" {
			showProblem(k.Stdout, d, bundle.Line(d.File, d.Line))
		}
	}
	if c.Format == "json" {
		encoder := json.NewEncoder(k.Stdout)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(map[string]any{"valid": errorCount == 0, "problems": report}); err != nil {
			return err
		}
	}
	summary := fmt.Sprintf("%s has %s and %s", printable(bundle.Name), counted(errorCount, "error"), counted(len(problems)-errorCount, "warning"))
	if errorCount > 0 {
		return errors.New(summary)
	}
	if c.Format == "text" {
		_, err = fmt.Fprintln(k.Stdout, summary)
	}
	return err
}

func severity(d engine.Diagnostic) string {
	if d.Warning {
		return "warning"
	}
	return "error"
}

func counted(n int, noun string) string {
	switch n {
	case 0:
		return "no " + noun + "s"
	case 1:
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// showProblem writes a problem as compilers do, and under it the source line with a mark at the column.
func showProblem(w io.Writer, d engine.Diagnostic, source string) {
	unplaced := engine.Diagnostic{Path: d.Path, Message: d.Message, Suggestion: d.Suggestion}
	fmt.Fprintln(w, printable(fmt.Sprintf("%s: %s: %s", d.Pos, severity(d), unplaced.Error())))
	// Where the message masks a hidden value, the line may spell it out.
	if source == "" || strings.Contains(d.Message, "******") {
		return
	}
	const before, width = 60, 120
	line := []rune(printable(source))
	column := min(max(d.Column-1, 0), len(line))
	if len(line) > width {
		start := max(column-before, 0)
		line, column = line[start:min(start+width, len(line))], column-start
	}
	fmt.Fprintf(w, "%5d | %s\n      | %*s\n", d.Line, string(line), column+1, "^")
}

// printable keeps a file's content from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
