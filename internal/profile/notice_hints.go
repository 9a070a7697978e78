package profile

// What a program must do differently for its own code to be profiled well. Each has a Percent of the samples.
const (
	NoFramePointers NoticeKind = "no_frame_pointers" // Names: the binary with most of them
	UnnamedJava     NoticeKind = "unnamed_java"
	UnnamedNode     NoticeKind = "unnamed_node"
)
