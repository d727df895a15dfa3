package console

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kiln-project/kiln/internal/client"
)

func TestTerminalProgressListsWhatRunsAndKeepsWhatEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		g := (&Printer{w: &screen, size: func() (int, int, error) { return 30, 24, nil }}).Progress()
		show := func(path, status, reason string) {
			e := client.Event{Path: path}
			e.StackID, e.EventTime, e.ResourceType, e.ResourceStatus, e.ResourceStatusReason = "id", time.Now(), "OS::Nova::Server", status, reason
			g.Show(e)
		}
		show("web", "CREATE_IN_PROGRESS", routineReason)
		time.Sleep(1550 * time.Millisecond) // of the test's own clock
		show("web", "CREATE_COMPLETE", routineReason)
		show("db", "CREATE_FAILED", "no \x1b[2Jquota")
		g.Close()

		text := screen.String()
		last := text[strings.LastIndex(text, "\x1b[?7l"):]
		want := "\x1b[?7l⠼ creating web  OS::Nova::Ser…\n0 done, 1 running\n\x1b[?7h\r\x1b[2A\x1b[J" +
			"✓ created  web  OS::Nova::Server  1.6s\n✗ failed   db  no \ufffd[2Jquota\n"
		if last != want {
			t.Errorf("got %q\nwant %q", last, want)
		}
	})
}

func TestContrastShowsWhereLongValuesDiffer(t *testing.T) {
	start := `"` + strings.Repeat("x", 200)
	before, after := contrast([]byte(start+`old"`), []byte(start+`new"`))
	if lead := "…" + strings.Repeat("x", 20); before != lead+`old"` || after != lead+`new"` {
		t.Error(before, after)
	}
}
