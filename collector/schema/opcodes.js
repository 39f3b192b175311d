// SASS opcodes, for src/gpu/sass/decode.ts and for the collector's scan of loaded kernels.
// After a change, run `npm run generate`.

/**
 * By kind of instruction: the low nine bits in hexadecimal, and the mnemonic. They hold from Turing to Blackwell, and a
 * test compares them with nvdisasm. Generic loads, stores and atomics count as global. The two MMA kinds are the
 * tensor cores' MMA instructions.
 */
export const OPCODES = {
  'global-load': '17e=LDG 180=LD 181=LDG',
  'global-store': '17f=STG 185=ST 186=STG 19d=SUST 1b5=UTMASTG',
  'global-atomic': '18a=ATOM 18b=ATOM 1a2=ATOM 18e=RED 1a6=RED 1a3=ATOMG 1a8=ATOMG 1a9=ATOMG',
  'local-load': '183=LDL',
  'local-store': '187=STL',
  texture: '160=TEX 161=TEX 163=TLD4 164=TLD4 166=TLD 167=TLD 16c=TXD 199=SULD',
  'async-copy': '1ae=LDGSTS 1b4=UTMALDG 1ba=UBLKCP',
  'async-commit': '1af=LDGDEPBAR',
  shared: '184=LDS 188=STS 03b=LDSM 044=STSM',
  'shared-atomic': '18c=ATOMS 18d=ATOMS',
  constant: '182=LDC 1ac=LDCU',
  fp64: '028=DMUL 029=DADD 02a=DSETP 02b=DFMA 110=F2F 111=F2I 112=I2F 113=FRND',
  special: '100=FLO 101=BREV 102=FCHK 104=F2F 105=F2I 106=I2F 107=FRND 108=MUFU 109=POPC',
  mma: '037=IMMA 03c=HMMA 03d=BMMA 03f=DMMA 07a=QMMA',
  'warpgroup-mma': '1f0=HGMMA 1f1=IGMMA 1f2=BGMMA 1f3=QGMMA',
  barrier: '11d=BAR 1c7=UCGABAR',
  'scoreboard-wait': '11a=DEPBAR',
  branch: '147=BRA',
  'jump-table': '149=BRX 158=BRXU',
  call: '143=CALL 144=CALL',
  return: '150=RET',
  exit: '14d=EXIT',
  other: `002=MOV 003=P2R 004=R2P 005=CS2R 006=VOTE 007=SEL 008=FSEL 009=FMNMX 00a=FSET 00b=FSETP 00c=ISETP 00f=VIMNMX3
    010=IADD3 011=LEA 012=LOP3 013=IABS 016=PRMT 017=IMNMX 019=SHF 01a=SGXT 01b=BMSK 01c=PLOP3 020=FMUL 021=FADD 023=FFMA
    024=IMAD 025=IMAD 026=IDP 027=IMAD 02d=PREEXIT 02e=ACQBULK 02f=ELECT 030=HADD2 031=HFMA2 032=HMUL2 033=HSET2
    034=HSETP2 035=HFMA2 036=VIADD 039=I2IP 03e=F2FP 040=HMNMX2 045=I2FP 046=VIADDMNMX 048=VIMNMX 049=FFMA2 04a=FMUL2
    04b=FADD2 082=UMOV 086=VOTEU 087=USEL 08c=UISETP 090=UIADD3 091=ULEA 092=ULOP3 096=UPRMT 097=UIADD3 099=USHF 09a=USGXT 09b=UBMSK
    09c=UPLOP3 0a4=UIMAD 0a5=UIMAD 0b9=ULDC 0bb=ULDC 0bd=UFLO 0be=UBREV 0bf=UPOPC 0ca=R2UR 0cb=CS2UR 0cc=CREDUX 118=NOP
    119=S2R 11b=ENDCOLLECTIVE 11c=B2R 141=BSYNC 142=BREAK 145=BSSY 146=YIELD 148=WARPSYNC 14e=LEPC 155=BMOV 156=BMOV
    15c=BPT 15d=NANOSLEEP 189=SHFL 18f=CCTL 192=MEMBAR 1a1=MATCH 1a7=SYNCS 1aa=QSPC 1ab=ERRBAR 1b0=ARRIVES 1b2=SYNCS
    1c2=R2UR 1c3=S2UR 1c4=REDUX 1c5=WARPGROUP 1c6=FENCE 1c8=USETMAXREG`,
};

/** Consumer Blackwell (sm_120) adds these, and gives two older numbers to other instructions. */
export const SM_120_OPCODES = {
  other: '035=IADD 04a=UVIMNMX 051=UFSEL 053=UFSETP 05a=UI2F 05c=UF2I 05e=UI2FP 085=UIMNMX 0a6=UIMAD',
};
