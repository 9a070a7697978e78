package run

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"hotbee/internal/compile/clang"
	"hotbee/internal/compile/revision"
	"hotbee/internal/profile"
)

// openRevision builds a file as git has it. current are the files that the work tree's version read.
func openRevision(r recipe, current []string, notify func(profile.Notice)) (*Version, error) {
	flags, err := clang.SplitFlags(strings.Join(r.compiler.Flags, " "))
	if err != nil {
		return nil, err
	}
	copied, err := revision.New(r.revision, r.path, slices.Concat(flags, r.compiler.Defines))
	if err != nil {
		return nil, err
	}
	defer copied.Close()
	borrowed, err := copied.Borrow(current)
	if err != nil {
		return nil, err
	}
	// Messages name files as git does, since the copy is gone when they are read.
	asInGit := strings.NewReplacer(copied.Folder+"/", r.revision+":")
	v, err := openFile(copied.Source, compilerFor(copied, r, flags))
	if err != nil {
		return nil, errors.New(asInGit.Replace(err.Error()))
	}
	borrowed = slices.DeleteFunc(borrowed, func(file string) bool {
		return !slices.ContainsFunc(v.object.Inputs, func(read string) bool {
			return filepath.Clean(read) == copied.Path(file)
		})
	})
	if len(borrowed) > 0 {
		notify(profile.Notice{Kind: profile.HeadersNotInGit, Names: append([]string{r.revision}, borrowed...)})
	}
	v.object.Path = asInGit.Replace(v.object.Path)
	v.object.Warnings = asInGit.Replace(v.object.Warnings)
	v.object.Inputs = nil
	v.sources.Name = v.object.Path
	return v, nil
}

// compilerFor has the compiler look in the copy wherever it would look in the work tree.
func compilerFor(copied *revision.Copy, r recipe, flags []string) clang.Options {
	options := r.compiler
	options.Uncached = true
	options.Includes = nil
	options.Flags = nil
	// __FILE__ must not make the versions differ.
	keepName := func(inCopy, typed string) {
		options.Flags = append(options.Flags, quoteFlag("-fmacro-prefix-map="+inCopy+"="+typed))
	}
	folder, _ := filepath.Split(r.path)
	keepName(filepath.Dir(copied.Source)+"/", folder)
	for _, include := range r.compiler.Includes {
		options.Includes = append(options.Includes, copied.Path(include))
	}
	for _, flag := range clang.MapPaths(flags, copied.Path) {
		options.Flags = append(options.Flags, quoteFlag(flag))
	}
	return options
}
