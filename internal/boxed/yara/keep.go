package yara

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frisk/frisk/internal/rulefiles"
	"github.com/frisk/frisk/protocol"
)

// A kept file is a ruleSet as one line of JSON, and then it and any lean set in libyara's
// own format, each behind its length. Raise the version when either that or the way rules
// are compiled changes.
func keptName(stamp string) string { return "rules-v4-" + stamp }

func keep(lib *library, stamp string, set *ruleSet) (protocol.File, error) {
	// A path that is not UTF-8 then fails its stamp, and the rules compile again.
	header, err := json.Marshal(set, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return protocol.File{}, err
	}
	return rulefiles.Keep(keptName(stamp), func(w io.Writer) error {
		_, err := w.Write(append(header, '\n'))
		for one := set; one != nil && err == nil; one = one.Lean {
			err = save(lib, one, w)
		}
		return err
	})
}

func save(lib *library, set *ruleSet, w io.Writer) error {
	saved, err := os.CreateTemp("", "rules-")
	if err != nil {
		return err
	}
	defer os.Remove(saved.Name())
	defer saved.Close()
	if status := lib.saveRules(set.handle, saved.Name()); status != 0 {
		return failure(status)
	}
	info, err := saved.Stat()
	if err == nil {
		_, err = io.Copy(w, io.MultiReader(bytes.NewReader(binary.BigEndian.AppendUint64(nil, uint64(info.Size()))), saved))
	}
	return err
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
	for one := &set; one != nil; one = one.Lean {
		end := 8 + binary.BigEndian.Uint64(compiled) // the file has passed its checksum
		// libyara reads eight bytes at a time, too often for a callback into Go.
		file := lib.openMemory(&compiled[8], uintptr(end-8), "r")
		if file == 0 {
			return nil
		}
		status := lib.loadRules(&stream{data: file, read: lib.readFile}, &one.handle)
		if lib.closeFile(file); status != 0 {
			return nil
		}
		compiled = compiled[end:]
	}
	return &set
}
