// Package manual holds only tests: that the README and the pages of docs/ are true to the code.
//
// Each fenced block names its language, and is checked by it:
//
//   - go is type-checked. A block with a package clause is a whole file, and those of one package on a page are
//     checked together. Any other is declarations and then statements, and may leave its variables unused. It can use
//     the public packages, a few standard ones, ctx, err and model, and what the page's other blocks declare. Anything
//     else is declared in a comment "<!-- given DECLARATIONS -->", usually at the end of the page.
//   - A block after the comment "<!-- excerpt of PATH -->" is not checked otherwise, but must stand in that file.
//   - yaml is a run file, or sections of one. It is checked as by "argali check", on small files from testdata.
//   - sh may name only commands and flags that argali has, and the same goes for code in the text.
//   - json must parse. python and text are left alone.
//
// Relative links and their anchors must lead somewhere, and a name in the text such as keras.Load must exist.
package manual
