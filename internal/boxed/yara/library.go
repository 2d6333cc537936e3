package yara

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/frisk/frisk/internal/convention"
	"github.com/frisk/frisk/internal/rulefiles"
)

type library struct {
	file  string // with links resolved
	stamp string
	// ruleHead is where a YR_RULE's pointers begin. The self-test sets it.
	ruleHead uintptr

	initialize func() int32
	configure  func(name int32, value *uint32) int32

	newCompiler  func(compiler *uintptr) int32
	freeCompiler func(compiler uintptr)
	onProblem    func(compiler, callback, data uintptr)
	onInclude    func(compiler, callback, free, data uintptr)
	declare      func(compiler uintptr, name, value string) int32
	addText      func(compiler uintptr, text, namespace string) int32
	getRules     func(compiler uintptr, rules *uintptr) int32

	freeRules func(rules uintptr) int32
	saveRules func(rules uintptr, path string) int32
	loadRules func(from *stream, rules *uintptr) int32

	newScanner  func(rules uintptr, scanner **scanContext) int32
	freeScanner func(scanner *scanContext)
	onEvent     func(scanner *scanContext, callback, data uintptr)
	setFlags    func(scanner *scanContext, flags int32)
	define      func(scanner *scanContext, name, value string) int32
	scan        func(scanner *scanContext, data *byte, size uintptr) int32
	lastString  func(scanner *scanContext) *ruleString

	// These come from the C library.
	locate     func(address uintptr, info *symbolInfo) int32
	openMemory func(data *byte, size uintptr, mode string) uintptr
	closeFile  func(file uintptr) int32
	readFile   uintptr
}

// symbolInfo is Dl_info.
type symbolInfo struct {
	file *byte
	_    [3]uintptr
}

func dlopen(path string) (handle uintptr, err error) {
	names := []string{path}
	if path == "" {
		names = nil
		for _, l := range layouts {
			names = append(names, l.fileName(runtime.GOOS))
		}
	}
	for _, name := range names {
		if handle, err = purego.Dlopen(name, purego.RTLD_LAZY|purego.RTLD_LOCAL); err == nil {
			return handle, nil
		}
	}
	return 0, convention.Unavailable("%v; install libyara9 or libyara10, or set library in [plugins.yara.config]", err)
}

func openLibrary(path string) (*library, error) {
	handle, err := dlopen(path)
	if err != nil {
		return nil, err
	}
	lib := new(library)
	for name, fn := range map[string]any{
		"yr_initialize": &lib.initialize, "yr_set_configuration": &lib.configure,
		"yr_compiler_create": &lib.newCompiler, "yr_compiler_destroy": &lib.freeCompiler,
		"yr_compiler_set_callback": &lib.onProblem, "yr_compiler_set_include_callback": &lib.onInclude,
		"yr_compiler_define_string_variable": &lib.declare, "yr_compiler_add_string": &lib.addText,
		"yr_compiler_get_rules": &lib.getRules, "yr_rules_destroy": &lib.freeRules,
		"yr_rules_save": &lib.saveRules, "yr_rules_load_stream": &lib.loadRules,
		"yr_scanner_create": &lib.newScanner, "yr_scanner_destroy": &lib.freeScanner,
		"yr_scanner_set_callback": &lib.onEvent, "yr_scanner_set_flags": &lib.setFlags,
		"yr_scanner_define_string_variable": &lib.define, "yr_scanner_scan_mem": &lib.scan,
		"yr_scanner_last_error_string": &lib.lastString,
		"dladdr":                       &lib.locate, "fmemopen": &lib.openMemory, "fclose": &lib.closeFile,
	} {
		from := handle
		if !strings.HasPrefix(name, "yr_") {
			from = purego.RTLD_DEFAULT
		}
		address, err := purego.Dlsym(from, name)
		if err != nil {
			return nil, fmt.Errorf("%s is not libyara 4: %w", cmp.Or(path, "the library"), err)
		}
		purego.RegisterFunc(fn, address)
	}
	if lib.readFile, err = purego.Dlsym(purego.RTLD_DEFAULT, "fread"); err != nil {
		return nil, err
	}
	if err := lib.identify(handle); err != nil {
		return nil, err
	}
	l, err := layoutOf(filepath.Base(lib.file))
	if err != nil {
		return nil, err
	}
	// Only offsets are reported, so a match need not carry a copy of its bytes.
	const maxMatchData = 2
	if status := cmp.Or(lib.initialize(), lib.configure(maxMatchData, new(uint32))); status != 0 {
		return nil, fmt.Errorf("starting libyara: %w", failure(status))
	}
	if err := lib.selfTest(l); err != nil {
		return nil, fmt.Errorf("%s failed its self-test: %w", lib.file, err)
	}
	return lib, nil
}

// identify finds the library's file. libyara has no call that gives its version.
func (lib *library) identify(handle uintptr) error {
	address, err := purego.Dlsym(handle, "yr_initialize")
	if err != nil {
		return err
	}
	var info symbolInfo
	lib.locate(address, &info)
	if lib.file, err = filepath.EvalSymlinks(unix.BytePtrToString(info.file)); err != nil {
		return fmt.Errorf("finding libyara's file: %w", err)
	}
	lib.stamp, err = rulefiles.Stamp("", []rulefiles.File{{Path: lib.file}})
	return err
}

// A failure is one of libyara's error numbers.
type failure int32

const (
	errMemory  failure = 1
	errStack   failure = 25
	errTimeout failure = 26
	errFibers  failure = 46
)

func (f failure) Error() string {
	switch f {
	case errMemory:
		return "libyara ran out of memory"
	case errStack:
		return "a condition overflowed libyara's stack"
	case errTimeout:
		return "libyara timed out"
	case 30:
		return "a string has too many matches"
	case errFibers:
		return "a regular expression is too complex for this file"
	case 58:
		return "libyara could not write a file"
	}
	return fmt.Sprintf("libyara error %d", int32(f))
}

// at returns the C value that lies offset bytes past base.
func at[T any](base unsafe.Pointer, offset uintptr) *T { return (*T)(unsafe.Add(base, offset)) }
