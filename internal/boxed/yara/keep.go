package yara

import (
	"bytes"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frisk/frisk/internal/rulefiles"
	"github.com/frisk/frisk/protocol"
)

// A kept file is a ruleSet as one line of JSON, then libyara's own format.
// Raise the version when either that or the way rules are compiled changes.
func keptName(stamp string) string { return "rules-v3-" + stamp }

func keep(lib *library, stamp string, set *ruleSet) (protocol.File, error) {
	saved, err := os.CreateTemp("", "rules-")
	if err != nil {
		return protocol.File{}, err
	}
	defer os.Remove(saved.Name())
	defer saved.Close()
	if status := lib.saveRules(set.handle, saved.Name()); status != 0 {
		return protocol.File{}, failure(status)
	}
	// A path that is not UTF-8 then fails its stamp, and the rules compile again.
	header, err := json.Marshal(set, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return protocol.File{}, err
	}
	return rulefiles.Keep(keptName(stamp), func(w io.Writer) error {
		_, err := io.Copy(w, io.MultiReader(bytes.NewReader(append(header, '\n')), saved))
		return err
	})
}

// restore returns the rules kept under stamp, or nil if they must be compiled.
func restore(lib *library, stamp string) *ruleSet {
	content, _ := rulefiles.Kept(keptName(stamp))
	header, compiled, _ := bytes.Cut(content, []byte("\n"))
	var set ruleSet
	if len(compiled) == 0 || json.Unmarshal(header, &set) != nil {
		return nil
	}
	for _, include := range set.Includes {
		if now, err := rulefiles.Stamp("", []rulefiles.File{{Path: include.Path}}); err != nil || now != include.Stamp {
			return nil
		}
	}
	// libyara reads eight bytes at a time, too often for a callback into Go.
	file := lib.openMemory(&compiled[0], uintptr(len(compiled)), "r")
	if file == 0 {
		return nil
	}
	defer lib.closeFile(file)
	if lib.loadRules(&stream{data: file, read: lib.readFile}, &set.handle) != 0 {
		return nil
	}
	return &set
}
