package osv

import (
	"cmp"
	"path"
	"strings"
	"time"

	"github.com/frisk/frisk/internal/rulefiles"
)

// busyRecords is the size from which a database changes every few days.
const busyRecords = 1000

// Date is when the records of one zip or folder last changed.
type Date struct {
	Latest time.Time `json:"latest"`
	Busy   bool      `json:"busy"`
}

// modified is zero for a date that cannot be read, or has not come yet.
func (a *advisory) modified() time.Time {
	at, _ := a.Modified.(time.Time)
	if text, ok := a.Modified.(string); ok {
		at, _ = time.Parse(time.RFC3339, text)
	}
	if time.Until(at) > 24*time.Hour {
		return time.Time{}
	}
	return at
}

// DataTime returns init's data_time: that of the dump which lags. A dump is as new as its
// latest record. Only a quiet one that is being downloaded goes by its confirmation. Loose
// records count together, and only where there is no dump: a team's own rarely change.
func (s *Summary) DataTime(files []rulefiles.File) string {
	var oldest, loose time.Time
	for _, file := range files {
		date, isDump := s.Dates[strings.ToValidUTF8(file.Path, "")]
		if !isDump {
			date = s.Dates[strings.ToValidUTF8(path.Dir(file.Path), "")]
		}
		at := cmp.Or(date.Latest, file.Info.ModTime())
		if !file.Confirmed.IsZero() && (!date.Busy || file.Confirmed.Before(at)) {
			at = file.Confirmed
		}
		switch {
		case !isDump && file.Confirmed.IsZero():
			if at.After(loose) {
				loose = at
			}
		case oldest.IsZero() || at.Before(oldest):
			oldest = at
		}
	}
	return cmp.Or(oldest, loose).UTC().Format(time.RFC3339)
}
