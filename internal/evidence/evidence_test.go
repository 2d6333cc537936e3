package evidence

import (
	"io"
	"strings"
	"testing"

	"github.com/frisk/frisk/protocol"
)

func TestLine(t *testing.T) {
	const text = "\ufefffirst\r\n\n\t git clone https://me:hunter2@example.com/a \nlast"
	for number, want := range []string{"", "first", "", "git clone https://me:***@example.com/a", "last", ""} {
		if got := Line([]byte(text), number); got != want {
			t.Errorf("line %d is %q, want %q", number, got, want)
		}
	}
}

func TestALongLineIsCutAtTheOffsetAndStillTellsAChange(t *testing.T) {
	quote := func(end string) string {
		text := "a\n" + strings.Repeat("x", 100_000) + "HERE" + strings.Repeat("y", 1000) + end
		l := protocol.Location{Line: 2, Offset: 100_002}
		Quote(io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))), &l)
		return l.Evidence
	}
	if a, b := quote("1"), quote("2"); !strings.Contains(a, "xHEREy") || len(a) > Most || a == b {
		t.Errorf("quotes are %q and %q", a, b)
	}
}
