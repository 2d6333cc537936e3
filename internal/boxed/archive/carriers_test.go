package archive

import (
	"debug/pe"
	"encoding/binary"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/frisk/frisk/internal/filetype"
	"github.com/frisk/frisk/protocol"
)

func TestAProgramOrScriptIsMoreThanItsPayload(t *testing.T) {
	scratch(t)
	const seven = "7z a o.7z a.txt >&2; "
	for script, carrier := range map[string]bool{
		"cat /bin/true; tar cz a.txt":                           true,
		seven + "cat /bin/true; echo ';!@Install@!'; cat o.7z":  true,
		`printf '#!/usr/bin/python3\nprint(1)\n'; tar cz a.txt`: true,
		"tar cz a.txt": false,
		"cat /bin/true; echo settings; tar cz a.txt":                                       true,
		"cat /bin/true; echo settings; tar c a.txt":                                        true,
		"cat /bin/true; echo settings; bzip2 <a.txt":                                       true,
		"cat /bin/true; " + containers["cab"]:                                              true,
		"cat /bin/true; " + containers["iso"]:                                              true,
		`head -c 8 /bin/true; printf 'AI\2'; tail -c +12 /bin/true; ` + squashBoth("zstd"): true,  // an AppImage
		"zip -q o.zip a.txt; printf '#!/bin/sh\nexit\n'; cat o.zip":                        false, // the script is a member too
	} {
		data := build(t, script)
		result, err := call(t.Context(), t, "x", data, nil)
		must(t, err)
		if out := unpackAll(t, data, nil); result.Carrier != carrier || !out.shows(marker) || out.incomplete != nil {
			t.Errorf("%s: carrier %v, incomplete %q", script, result.Carrier, out.incomplete)
		}
	}
	if _, err := call(t.Context(), t, "x", build(t, "cat /bin/true d/b.bin"), nil); !declined(err) {
		t.Errorf("a program with a signature behind it: %v", err)
	}
}

// IExpress keeps its cabinet among the program's resources.
func TestACabinetAsAResource(t *testing.T) {
	scratch(t)
	resources := append([]byte("an icon and so on"), build(t, containers["cab"])...)
	program := append([]byte("MZ"), make([]byte, 58)...)
	program = append(le.AppendUint32(program, 64), "PE\x00\x00"...)
	var section pe.SectionHeader32
	copy(section.Name[:], ".rsrc")
	section.SizeOfRawData, section.PointerToRawData = uint32(len(resources)), 128
	for _, header := range []any{pe.FileHeader{Machine: pe.IMAGE_FILE_MACHINE_I386, NumberOfSections: 1}, section} {
		program, _ = binary.Append(program, le, header)
	}
	unpackAll(t, append(program, resources...), nil).is(t, members{"(resource)!a.txt": marker, "(resource)!d/b.bin": noise(40_000)})
}

func TestLinksAreListed(t *testing.T) {
	scratch(t)
	soft, hard := protocol.Link{Name: "d/soft", Target: "../a.txt"}, protocol.Link{Name: "hard", Target: "/a.txt", Hard: true}
	for script, want := range map[string][]protocol.Link{
		"tar c a.txt d/soft hard":                                  {soft, hard},
		`printf 'd/soft\nhard\na.txt\n' | cpio -o --quiet -H newc`: {soft, hard},
		"zip -qy o.zip d/soft; cat o.zip":                          {soft},
		isoBoth("-R -cache-inodes"):                                {soft}, // a name with another ending is a member
		squashBoth("gzip"):                                         {soft},
		"7z a -snl o.7z d/soft >&2; cat o.7z":                      {soft},
	} {
		result, err := call(t.Context(), t, "x", build(t, "ln -s ../a.txt d/soft; ln a.txt hard; "+script), nil)
		must(t, err)
		if diff := cmp.Diff(want, result.Links); diff != "" {
			t.Errorf("%s (-want +got):\n%s", script, diff)
		}
	}
}

// FuzzArchive wants no panic in frisk's own readers, a cause for every reason, and
// no more unpacked than the limits allow.
func FuzzArchive(f *testing.F) {
	for _, script := range []string{
		"zip -q o.zip a.txt; cat o.zip", "zip -qfz o.zip a.txt; cat a.txt o.zip", "zip -q - a.txt | cat", "tar c --format=pax a.txt | head -c 2560",
		"ar rc o.a a.txt; cat o.a", "echo a.txt | cpio -o --quiet -H newc", "echo a.txt | cpio -o --quiet -H odc", "echo a.txt | cpio -o --quiet -H bin",
		"gzip <a.txt; gzip <a.txt", "zstd <a.txt", "xz -0 <a.txt", "bzip2 <a.txt", "xz -0 -Flzma <a.txt", `printf '#!/bin/sh\n'; gzip <a.txt`,
		"cat /usr/share/clamav-testfiles/clam.exe; gzip <a.txt", "lz4 <a.txt", "lzip -0 <a.txt", "rm -r d; " + isoBoth("-R -J"),
		"seq 99 >>a.txt; 7z a -tzip -mm=deflate64 o.zip a.txt >&2; cat o.zip", "gcab -cz o.cab a.txt; cat o.cab", "zip -qP x o.zip a.txt; cat o.zip",
		`printf '\355\253\356\333\3'; head -c 91 /dev/zero; printf '\216\255\350\1'; head -c 12 /dev/zero
		printf '\216\255\350\1\0\0\0\0\0\0\0\1\0\0\0\2\0\0\4\0\0\0\0\6\0\0\0\0\0\0\0\1a\0'; echo a.txt | cpio -o --quiet -H newc`,
	} {
		f.Add(build(f, script))
	}
	f.Add(rar4("a.txt", marker))
	f.Add(rar5("a.txt", marker))
	// These are archives, or nearly, in nothing but text.
	for _, script := range []string{
		"tar c --format=v7 a.txt", "tar c a.txt", "echo a.txt | cpio -o --quiet -H newc", "echo a.txt | cpio -o --quiet -H odc", "ar rc o.a a.txt; cat o.a", "echo BZh91AY",
	} {
		f.Add(build(f, "("+script+") | tr '\\0' ' '"))
	}
	limits := &protocol.Limits{Bytes: 1 << 20, Members: 20, FileBytes: 1 << 20}
	scratch(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		result, err := call(t.Context(), t, "x", data, limits)
		if declined(err) {
			return
		} else if filetype.IsPlain(data) {
			t.Fatal("the host would not have sent this")
		}
		must(t, err)
		var total int64
		for _, child := range result.Children {
			info, err := os.Stat(scratchPath(child.Path))
			must(t, err)
			must(t, os.Remove(scratchPath(child.Path)))
			total += info.Size()
		}
		failed := func(reason string) bool {
			return result.Causes[reason] == "" || result.Causes[reason] == protocol.CauseFailure
		}
		if total > limits.Bytes || len(result.Children) > limits.Members || slices.ContainsFunc(result.Incomplete, failed) {
			t.Errorf("%d bytes in %d children; incomplete: %q", total, len(result.Children), result.Incomplete)
		}
	})
}
