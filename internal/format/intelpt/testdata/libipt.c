// Shows what libipt makes of a trace.
//
//	libipt packets TRACE            each packet's offset, name and values
//	libipt flow TRACE CODE ADDRESS  each instruction's address
//	libipt blocks TRACE [CODE ADDRESS]...  the number of instructions, by the block decoder
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_packet(uint64_t offset, const struct pt_packet *p)
{
	static const char *const names[] = {
		[ppt_pad] = "PAD", [ppt_psb] = "PSB", [ppt_psbend] = "PSBEND", [ppt_fup] = "FUP", [ppt_tip] = "TIP",
		[ppt_tip_pge] = "TIP.PGE", [ppt_tip_pgd] = "TIP.PGD", [ppt_tnt_8] = "TNT", [ppt_tnt_64] = "TNT",
		[ppt_mode] = "MODE.Exec", [ppt_pip] = "PIP", [ppt_vmcs] = "VMCS", [ppt_cbr] = "CBR", [ppt_tsc] = "TSC",
		[ppt_tma] = "TMA", [ppt_mtc] = "MTC", [ppt_cyc] = "CYC", [ppt_stop] = "TraceSTOP", [ppt_ovf] = "OVF",
		[ppt_mnt] = "MNT", [ppt_exstop] = "EXSTOP", [ppt_mwait] = "MWAIT", [ppt_pwre] = "PWRE", [ppt_pwrx] = "PWRX",
		[ppt_ptw] = "PTWRITE",
	};
	const char *name = names[p->type];
	uint64_t value = 0, extra = 0;

	switch (p->type) {
	case ppt_fup: case ppt_tip: case ppt_tip_pge: case ppt_tip_pgd:
		value = p->payload.ip.ip, extra = p->payload.ip.ipc;
		break;
	case ppt_tnt_8: case ppt_tnt_64:
		value = p->payload.tnt.payload, extra = p->payload.tnt.bit_size;
		break;
	case ppt_mode:
		if (p->payload.mode.leaf == pt_mol_tsx)
			name = "MODE.TSX", value = p->payload.mode.bits.tsx.intx | p->payload.mode.bits.tsx.abrt << 1;
		else
			value = p->payload.mode.bits.exec.csl | p->payload.mode.bits.exec.csd << 1;
		break;
	case ppt_pip: value = p->payload.pip.cr3, extra = p->payload.pip.nr; break;
	case ppt_vmcs: value = p->payload.vmcs.base; break;
	case ppt_cbr: value = p->payload.cbr.ratio; break;
	case ppt_tsc: value = p->payload.tsc.tsc; break;
	case ppt_tma: value = p->payload.tma.ctc, extra = p->payload.tma.fc; break;
	case ppt_mtc: value = p->payload.mtc.ctc; break;
	case ppt_cyc: value = p->payload.cyc.value; break;
	case ppt_mnt: value = p->payload.mnt.payload; break;
	case ppt_mwait: value = p->payload.mwait.hints | (uint64_t)p->payload.mwait.ext << 32; break;
	case ppt_pwre: value = p->payload.pwre.state << 12 | p->payload.pwre.sub_state << 8; break;
	case ppt_pwrx: value = p->payload.pwrx.last << 4 | p->payload.pwrx.deepest; break;
	case ppt_ptw: value = p->payload.ptw.payload, extra = p->payload.ptw.plc; break;
	default: break;
	}
	printf("%" PRIx64 " %s %" PRIx64 " %" PRIx64 "\n", offset, name, value, extra);
}

static int packets(const struct pt_config *config)
{
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(config);
	int status = pt_pkt_sync_forward(decoder);

	while (status >= 0) {
		struct pt_packet packet;
		uint64_t offset;

		pt_pkt_get_offset(decoder, &offset);
		if ((status = pt_pkt_next(decoder, &packet, sizeof(packet))) >= 0)
			print_packet(offset, &packet);
	}
	return status;
}

static int flow(const struct pt_config *config, struct pt_image *image)
{
	struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(config);
	int status;

	pt_insn_set_image(decoder, image);
	for (status = pt_insn_sync_forward(decoder); status >= 0;) {
		struct pt_event event;
		struct pt_insn insn;

		if (status & pts_event_pending)
			status = pt_insn_event(decoder, &event, sizeof(event));
		else if ((status = pt_insn_next(decoder, &insn, sizeof(insn))) >= 0)
			printf("%" PRIx64 "\n", insn.ip);
	}
	return status;
}

static int blocks(const struct pt_config *config, struct pt_image *image)
{
	struct pt_block_decoder *decoder = pt_blk_alloc_decoder(config);
	uint64_t count = 0;
	int status;

	pt_blk_set_image(decoder, image);
	for (status = pt_blk_sync_forward(decoder); status >= 0;) {
		struct pt_event event;
		struct pt_block block;

		if (status & pts_event_pending)
			status = pt_blk_event(decoder, &event, sizeof(event));
		else if ((status = pt_blk_next(decoder, &block, sizeof(block))) >= 0)
			count += block.ninsn;
	}
	printf("%" PRIu64 "\n", count);
	return status;
}

int main(int argc, char **argv)
{
	static uint8_t trace[64 << 20];
	struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
	struct pt_image *image = pt_image_alloc(NULL);
	FILE *file = argc > 2 ? fopen(argv[2], "rb") : NULL;
	struct pt_config config;
	int status;

	if (!file)
		return fputs("usage: libipt packets|flow|blocks TRACE [CODE ADDRESS]...\n", stderr), 2;
	pt_config_init(&config);
	config.begin = trace;
	config.end = trace + fread(trace, 1, sizeof(trace), file);
	// Without a limit, each section is mapped again whenever control comes back to it.
	pt_iscache_set_limit(cache, 64 << 20);
	for (int i = 3; i + 1 < argc; i += 2)
		pt_image_add_cached(image, cache, pt_iscache_add_file(cache, argv[i], 0, UINT32_MAX, strtoull(argv[i + 1], NULL, 0)), NULL);
	if (!strcmp(argv[1], "packets"))
		status = packets(&config);
	else
		status = !strcmp(argv[1], "flow") ? flow(&config, image) : blocks(&config, image);
	if (status == -pte_eos)
		return 0;
	fprintf(stderr, "libipt: %s\n", pt_errstr(pt_errcode(status)));
	return 1;
}
