package console

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln-project/kiln/api"
)

var actionMarks = map[api.ChangeAction]Span{
	api.ChangeCreate:  Green.Of("+"),
	api.ChangeUpdate:  Yellow.Of("~"),
	api.ChangeReplace: Red.Of("±"),
	api.ChangeDelete:  Red.Of("-"),
}

// Plan writes each change with its causes, and then their sum.
func (p *Printer) Plan(plan *api.Plan) {
	if len(plan.Changes) == 0 {
		p.Line("No resource of %s changes.", Bold.Of(plan.StackName))
		return
	}
	verb := "update"
	if plan.CreatesStack {
		verb = "create"
	}
	p.Line("Plan to %s %s:\n", verb, Bold.Of(plan.StackName))
	counts, losses, width := map[api.ChangeAction]int{}, 0, 0
	for _, change := range plan.Changes {
		width = max(width, len([]rune(strings.Join(change.Path, "/"))))
	}
	for _, change := range plan.Changes {
		p.change(change, min(width, 40))
		if counts[change.Action]++; change.DataLoss != "" {
			losses++
		}
	}
	var sums []string
	for _, action := range []api.ChangeAction{api.ChangeCreate, api.ChangeUpdate, api.ChangeReplace, api.ChangeDelete} {
		if counts[action] > 0 {
			sums = append(sums, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	loss := ""
	if losses > 0 {
		loss = fmt.Sprintf("Data may be lost in %s.", Counted(losses, "resource"))
	}
	p.Line("\n%s. %s", strings.Join(sums, ", "), Alarm.Of(loss))
}

func (p *Printer) change(c api.Change, width int) {
	mark, doubt := actionMarks[c.Action], ""
	if c.Uncertain {
		doubt = "(at worst: it hangs on values that are not known yet)"
	}
	p.Line("  %s %s  %s %s", mark.Style.Of(fmt.Sprintf("%s %-7s", mark.Text, c.Action)),
		Bold.Of(fmt.Sprintf("%-*s", width, strings.Join(c.Path, "/"))), Faint.Of(c.ResourceType), doubt)
	if c.Reason != "" {
		p.Line("      %s", c.Reason)
	}
	for _, property := range c.Properties {
		if c.Action == api.ChangeUpdate || c.Action == api.ChangeReplace {
			p.property(property)
		}
	}
	if c.DataLoss != "" {
		p.Line("      %s %s", Alarm.Of("loses data:"), c.DataLoss)
	}
	if c.Error != "" {
		p.Line("      %s %s", Alarm.Of("would fail:"), c.Error)
	}
}

func (p *Printer) property(c api.PropertyChange) {
	before, after := contrast(c.Old, c.New)
	if c.Unknown {
		after = "(not known yet)"
	}
	var causes []string
	for _, cause := range c.CausedBy {
		if cause.Parameter != "" {
			causes = append(causes, "parameter "+cause.Parameter)
		} else {
			causes = append(causes, "resource "+cause.Resource)
		}
	}
	var cause, forces string
	if len(causes) > 0 {
		cause = "  because of " + strings.Join(causes, ", ")
	}
	if c.ForcesReplacement {
		forces = "  forces replacement"
	}
	p.Line("      %s: %s -> %s%s%s", c.Name, before, after, Red.Of(forces), Faint.Of(cause))
}

// contrast returns two values in short. Of long ones it shows the part where they begin to differ.
func contrast(a, b json.RawMessage) (string, string) {
	const width, lead = 60, 20
	x, y := []rune(shownValue(a)), []rune(shownValue(b))
	same := 0
	for same < min(len(x), len(y)) && x[same] == y[same] {
		same++
	}
	if max(len(x), len(y)) > width && same > lead && !slices.Equal(x, y) {
		return clip("…"+string(x[same-lead:]), width), clip("…"+string(y[same-lead:]), width)
	}
	return clip(string(x), width), clip(string(y), width)
}

func shownValue(v json.RawMessage) string {
	if len(v) == 0 || string(v) == "null" {
		return "(none)"
	}
	return string(v)
}

// Drift writes the resources that are not known to be in step, and counts them all.
func (p *Printer) Drift(resources []api.Drift) {
	counts := map[api.DriftStatus]int{}
	for _, r := range resources {
		if counts[r.Status]++; r.Status == api.DriftInStep || r.Status == api.DriftNotChecked {
			continue
		}
		style := Red
		if r.Status == api.DriftChanged {
			style = Yellow
		}
		p.Line("%s  %s  %s", style.Of(fmt.Sprintf("%-7s", r.Status)), Bold.Of(strings.Join(r.Path, "/")), Faint.Of(r.ResourceType+" "+r.PhysicalResourceID))
		if r.Reason != "" {
			p.Line("    %s", r.Reason)
		}
		for _, d := range r.Differences {
			expected, actual := contrast(d.Expected, d.Actual)
			p.Line("    %s: is %s, should be %s", d.Property, actual, expected)
		}
	}
	sums := []string{fmt.Sprintf("%d in step", counts[api.DriftInStep])}
	for _, status := range []api.DriftStatus{api.DriftChanged, api.DriftGone, api.DriftUnreadable, api.DriftNotChecked} {
		if counts[status] > 0 {
			sums = append(sums, fmt.Sprintf("%d %s", counts[status], strings.ReplaceAll(string(status), "_", " ")))
		}
	}
	p.Line("%s.", strings.Join(sums, ", "))
}
