package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kiln-project/kiln/internal/client"
)

// routineReason is the reason of an event that has nothing to add to its status.
const routineReason = "state changed"

// Event writes an event as a line of a log.
func (p *Printer) Event(e client.Event) {
	status, reason := Status(e.ResourceStatus), e.ResourceStatusReason
	status.Text = fmt.Sprintf("%-20s", status.Text)
	if reason == routineReason {
		reason = ""
	}
	p.Line("%s  %s  %s  %s", Faint.Of(moment(e.EventTime)), status, Bold.Of(cmp.Or(e.Path, e.StackName)), reason)
}

// Progress shows an operation. On a terminal each step gets a line when it
// ends, above a live list of those that run; elsewhere each event gets a line.
type Progress struct {
	p       *Printer
	stop    chan struct{}
	ticking sync.WaitGroup

	mu      sync.Mutex // guards the printer and the fields below
	running map[string]step
	done    int
	drawn   int // lines of the live list that are on the screen
}

type step struct {
	began client.Event
	// seen is by this machine's clock, which the service's need not match.
	seen time.Time
}

// Progress starts a display. The printer is the display's until Close.
func (p *Printer) Progress() *Progress {
	g := &Progress{p: p, stop: make(chan struct{}), running: map[string]step{}}
	if p.size != nil {
		g.ticking.Go(g.animate)
	}
	return g
}

func (g *Progress) animate() {
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for frame := 0; ; frame++ {
		select {
		case <-ticker.C:
			g.draw(frame)
		case <-g.stop:
			return
		}
	}
}

// Close removes the live list.
func (g *Progress) Close() {
	close(g.stop)
	g.ticking.Wait()
	g.erase()
}

var (
	doing = map[string]string{"CREATE": "creating", "UPDATE": "updating", "DELETE": "deleting", "ADOPT": "adopting", "CHECK": "checking"}
	did   = map[string]string{"CREATE": "created", "UPDATE": "updated", "DELETE": "deleted", "ADOPT": "adopted", "CHECK": "checked"}
)

// Show takes in an event.
func (g *Progress) Show(e client.Event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if e.OfStack() && e.Path != "" {
		return // its parent resource has events that say the same
	}
	if g.p.size == nil {
		g.p.Event(e)
		return
	}
	action, status := e.State()
	begun, isRunning := g.running[e.Path]
	switch {
	case e.OfStack():
		if action == "ROLLBACK" && status == "IN_PROGRESS" {
			g.line("%s", Yellow.Of("Rolling back"))
		}
	case status == "FAILED":
		delete(g.running, e.Path)
		g.line("%s %s  %s", Red.Of("✗ failed  "), Bold.Of(e.Path), e.ResourceStatusReason)
	case e.ResourceStatusReason != routineReason: // a hook or a signal, say
		g.line("%s %s  %s", Cyan.Of("·         "), Bold.Of(e.Path), e.ResourceStatusReason)
	case status == "IN_PROGRESS":
		g.running[e.Path] = step{e, time.Now()}
	default:
		took := ""
		if isRunning {
			took = Duration(e.EventTime.Sub(begun.began.EventTime))
		}
		delete(g.running, e.Path)
		g.done++
		g.line("%s %s  %s", Green.Of(fmt.Sprintf("✓ %-8s", cmp.Or(did[action], action))), Bold.Of(e.Path), Faint.Of(e.ResourceType+"  "+took))
	}
}

func (g *Progress) line(format string, args ...any) {
	g.erase()
	g.p.Line(format, args...)
}

func (g *Progress) erase() {
	if g.drawn > 0 {
		g.p.write(fmt.Sprintf("\r\x1b[%dA\x1b[J", g.drawn))
		g.drawn = 0
	}
}

// draw writes the live list, with the steps that have run longest.
func (g *Progress) draw(frame int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	width, height, err := g.p.size()
	if err != nil || width == 0 {
		width, height = 80, 24
	}
	steps := slices.SortedFunc(maps.Values(g.running), func(a, b step) int { return cmp.Compare(a.began.Number, b.began.Number) })
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	var lines []Span
	for _, s := range steps[:min(len(steps), 10, max(height-3, 0))] {
		action, _ := s.began.State()
		lines = append(lines, Cyan.Of(fmt.Sprintf("%c %-8s %s  %s  %v", spinner[frame%len(spinner)], cmp.Or(doing[action], action),
			s.began.Path, s.began.ResourceType, time.Since(s.seen).Truncate(time.Second))))
	}
	lines = append(lines, Faint.Of(fmt.Sprintf("%d done, %d running", g.done, len(steps))))
	// With wrapping off, a line of wide characters still takes one row, and so can be erased.
	var screen strings.Builder
	for _, line := range lines {
		screen.WriteString(g.p.paint(line.Style.Of(clip(line.Text, width))) + "\n")
	}
	g.erase()
	g.p.write("\x1b[?7l" + screen.String() + "\x1b[?7h")
	g.drawn = len(lines)
}

// Duration returns a time as precisely as a person cares for it.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
