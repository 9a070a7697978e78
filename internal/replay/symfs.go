package replay

// SymFS is the folder that stands for the root of the recorded machine, or "".
func (r *Recording) SymFS() string { return r.options.Symbols.SymFS }
