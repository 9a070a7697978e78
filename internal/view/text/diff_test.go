package text

import "testing"

func TestMarkdownKeepsTextAsText(t *testing.T) {
	for got, want := range map[string]string{
		markdownCode("a || b"):            "`a \\|\\| b`",
		markdownCode("x ``</details>` y"): "``` x ``</details>` y ```",
		markdownText("<img> [a](b) @all"): `\<img\> \[a\](b) @&#8203;all`,
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
