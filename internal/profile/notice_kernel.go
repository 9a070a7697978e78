package profile

// What an annotation of kernel code lacks.
const (
	KernelWithoutLines NoticeKind = "kernel_without_lines" // Names: the kernel or the module, then the release; Cause
	KernelAsBuilt      NoticeKind = "kernel_as_built"      // Names: the file
)
