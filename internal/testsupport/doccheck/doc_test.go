// Package doccheck_test keeps the manual true to the tree.
package doccheck_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

var (
	goBlock  = regexp.MustCompile("(?s)(?:<!-- from: (\\S+) -->\\s*)?```go\n(.*?)```")
	link     = regexp.MustCompile(`\]\(([^)#:]+)(?:#[^)]*)?\)`)
	anyBlock = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	testName = regexp.MustCompile("`((?:Test|Benchmark|Fuzz)[A-Z]\\w+)`")
)

// files returns the content of every file with the given ending, by path.
func files(t *testing.T, suffix string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case strings.HasSuffix(path, suffix):
			content, err := os.ReadFile(path)
			found[path] = strings.ReplaceAll(string(content), "\r\n", "\n")
			return err
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d %s files: %v", len(found), suffix, err)
	}
	return found
}

// lines returns the lines that are not blank, with white space folded.
func lines(text string) (folded []string) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			folded = append(folded, strings.Join(words, " "))
		}
	}
	return folded
}

// missing returns the first run of the excerpt that source lacks. A line
// "// ..." ends a run.
func missing(source, excerpt []string) []string {
	for len(excerpt) > 0 {
		end := slices.Index(excerpt, "// ...")
		if end < 0 {
			end = len(excerpt)
		}
		run := excerpt[:end]
		for len(source) >= end && !slices.Equal(source[:end], run) {
			source = source[1:]
		}
		if len(source) < end {
			return run
		}
		source, excerpt = source[end:], excerpt[min(end+1, len(excerpt)):]
	}
	return nil
}

func TestGoCodeComesFromCompiledFiles(t *testing.T) {
	sources := files(t, ".go")
	for page, text := range files(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			source, ok := sources[filepath.Join(root, block[1])]
			if !ok {
				t.Errorf("%s: put <!-- from: path/to/file.go --> before this block:\n%s", page, block[2])
			} else if run := missing(lines(source), lines(block[2])); run != nil {
				t.Errorf("%s: %s lacks these lines:\n%s", page, block[1], strings.Join(run, "\n"))
			}
		}
	}
}

func TestLinksLeadToFiles(t *testing.T) {
	for page, text := range files(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(anyBlock.ReplaceAllString(text, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestNamedTestsExist(t *testing.T) {
	var tests strings.Builder
	for _, text := range files(t, "_test.go") {
		tests.WriteString(text)
	}
	for page, text := range files(t, ".md") {
		for _, match := range testName.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(tests.String(), "func "+match[1]+"(") {
				t.Errorf("%s names %s, which does not exist", page, match[1])
			}
		}
	}
}
