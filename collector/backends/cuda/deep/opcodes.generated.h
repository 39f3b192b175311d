// Generated from collector/schema/opcodes.js by `npm run generate`. Do not edit.
// clang-format off
#pragma once

#include <cstdint>

namespace hotwarp::sass {

enum class Kind : uint8_t {
  kGlobalLoad, kGlobalStore, kGlobalAtomic, kLocalLoad, kLocalStore, kTexture, kAsyncCopy, kAsyncCommit, kShared,
  kSharedAtomic, kConstant, kFp64, kSpecial, kMma, kWarpgroupMma, kBarrier, kScoreboardWait, kBranch, kJumpTable,
  kCall, kReturn, kExit, kOther,
};

enum class Mnemonic : uint8_t {
  kUnknown, kLDG, kLD, kSTG, kST, kSUST, kUTMASTG, kATOM, kRED, kATOMG, kLDL, kSTL, kTEX, kTLD4, kTLD, kTXD, kSULD,
  kLDGSTS, kUTMALDG, kUBLKCP, kLDGDEPBAR, kLDS, kSTS, kLDSM, kSTSM, kATOMS, kLDC, kLDCU, kDMUL, kDADD, kDSETP, kDFMA,
  kF2F, kF2I, kI2F, kFRND, kFLO, kBREV, kFCHK, kMUFU, kPOPC, kIMMA, kHMMA, kBMMA, kDMMA, kQMMA, kHGMMA, kIGMMA,
  kBGMMA, kQGMMA, kBAR, kUCGABAR, kDEPBAR, kBRA, kBRX, kBRXU, kCALL, kRET, kEXIT, kMOV, kP2R, kR2P, kCS2R, kVOTE,
  kSEL, kFSEL, kFMNMX, kFSET, kFSETP, kISETP, kVIMNMX3, kIADD3, kLEA, kLOP3, kIABS, kPRMT, kIMNMX, kSHF, kSGXT, kBMSK,
  kPLOP3, kFMUL, kFADD, kFFMA, kIMAD, kIDP, kPREEXIT, kACQBULK, kELECT, kHADD2, kHFMA2, kHMUL2, kHSET2, kHSETP2,
  kVIADD, kI2IP, kF2FP, kHMNMX2, kI2FP, kVIADDMNMX, kVIMNMX, kFFMA2, kFMUL2, kFADD2, kUMOV, kVOTEU, kUSEL, kUISETP,
  kUIADD3, kULEA, kULOP3, kUPRMT, kUSHF, kUSGXT, kUBMSK, kUPLOP3, kUIMAD, kULDC, kUFLO, kUBREV, kUPOPC, kR2UR, kCS2UR,
  kCREDUX, kNOP, kS2R, kENDCOLLECTIVE, kB2R, kBSYNC, kBREAK, kBSSY, kYIELD, kWARPSYNC, kLEPC, kBMOV, kBPT, kNANOSLEEP,
  kSHFL, kCCTL, kMEMBAR, kMATCH, kSYNCS, kQSPC, kERRBAR, kARRIVES, kS2UR, kREDUX, kWARPGROUP, kFENCE, kUSETMAXREG,
  kIADD, kUVIMNMX, kUFSEL, kUFSETP, kUI2F, kUF2I, kUI2FP, kUIMNMX,
};

struct Opcode {
  Mnemonic mnemonic;
  Kind kind;
};

// `code` is an instruction's low nine bits, and `architecture` is 90 for sm_90.
constexpr Opcode opcodeOf(uint32_t code, int architecture) {
  if (architecture >= 120) {
    switch (code) {
      case 0x035: return {Mnemonic::kIADD, Kind::kOther};
      case 0x04a: return {Mnemonic::kUVIMNMX, Kind::kOther};
      case 0x051: return {Mnemonic::kUFSEL, Kind::kOther};
      case 0x053: return {Mnemonic::kUFSETP, Kind::kOther};
      case 0x05a: return {Mnemonic::kUI2F, Kind::kOther};
      case 0x05c: return {Mnemonic::kUF2I, Kind::kOther};
      case 0x05e: return {Mnemonic::kUI2FP, Kind::kOther};
      case 0x085: return {Mnemonic::kUIMNMX, Kind::kOther};
      case 0x0a6: return {Mnemonic::kUIMAD, Kind::kOther};
    }
  }
  switch (code) {
    case 0x17e: return {Mnemonic::kLDG, Kind::kGlobalLoad};
    case 0x180: return {Mnemonic::kLD, Kind::kGlobalLoad};
    case 0x181: return {Mnemonic::kLDG, Kind::kGlobalLoad};
    case 0x17f: return {Mnemonic::kSTG, Kind::kGlobalStore};
    case 0x185: return {Mnemonic::kST, Kind::kGlobalStore};
    case 0x186: return {Mnemonic::kSTG, Kind::kGlobalStore};
    case 0x19d: return {Mnemonic::kSUST, Kind::kGlobalStore};
    case 0x1b5: return {Mnemonic::kUTMASTG, Kind::kGlobalStore};
    case 0x18a: return {Mnemonic::kATOM, Kind::kGlobalAtomic};
    case 0x18b: return {Mnemonic::kATOM, Kind::kGlobalAtomic};
    case 0x1a2: return {Mnemonic::kATOM, Kind::kGlobalAtomic};
    case 0x18e: return {Mnemonic::kRED, Kind::kGlobalAtomic};
    case 0x1a6: return {Mnemonic::kRED, Kind::kGlobalAtomic};
    case 0x1a3: return {Mnemonic::kATOMG, Kind::kGlobalAtomic};
    case 0x1a8: return {Mnemonic::kATOMG, Kind::kGlobalAtomic};
    case 0x1a9: return {Mnemonic::kATOMG, Kind::kGlobalAtomic};
    case 0x183: return {Mnemonic::kLDL, Kind::kLocalLoad};
    case 0x187: return {Mnemonic::kSTL, Kind::kLocalStore};
    case 0x160: return {Mnemonic::kTEX, Kind::kTexture};
    case 0x161: return {Mnemonic::kTEX, Kind::kTexture};
    case 0x163: return {Mnemonic::kTLD4, Kind::kTexture};
    case 0x164: return {Mnemonic::kTLD4, Kind::kTexture};
    case 0x166: return {Mnemonic::kTLD, Kind::kTexture};
    case 0x167: return {Mnemonic::kTLD, Kind::kTexture};
    case 0x16c: return {Mnemonic::kTXD, Kind::kTexture};
    case 0x199: return {Mnemonic::kSULD, Kind::kTexture};
    case 0x1ae: return {Mnemonic::kLDGSTS, Kind::kAsyncCopy};
    case 0x1b4: return {Mnemonic::kUTMALDG, Kind::kAsyncCopy};
    case 0x1ba: return {Mnemonic::kUBLKCP, Kind::kAsyncCopy};
    case 0x1af: return {Mnemonic::kLDGDEPBAR, Kind::kAsyncCommit};
    case 0x184: return {Mnemonic::kLDS, Kind::kShared};
    case 0x188: return {Mnemonic::kSTS, Kind::kShared};
    case 0x03b: return {Mnemonic::kLDSM, Kind::kShared};
    case 0x044: return {Mnemonic::kSTSM, Kind::kShared};
    case 0x18c: return {Mnemonic::kATOMS, Kind::kSharedAtomic};
    case 0x18d: return {Mnemonic::kATOMS, Kind::kSharedAtomic};
    case 0x182: return {Mnemonic::kLDC, Kind::kConstant};
    case 0x1ac: return {Mnemonic::kLDCU, Kind::kConstant};
    case 0x028: return {Mnemonic::kDMUL, Kind::kFp64};
    case 0x029: return {Mnemonic::kDADD, Kind::kFp64};
    case 0x02a: return {Mnemonic::kDSETP, Kind::kFp64};
    case 0x02b: return {Mnemonic::kDFMA, Kind::kFp64};
    case 0x110: return {Mnemonic::kF2F, Kind::kFp64};
    case 0x111: return {Mnemonic::kF2I, Kind::kFp64};
    case 0x112: return {Mnemonic::kI2F, Kind::kFp64};
    case 0x113: return {Mnemonic::kFRND, Kind::kFp64};
    case 0x100: return {Mnemonic::kFLO, Kind::kSpecial};
    case 0x101: return {Mnemonic::kBREV, Kind::kSpecial};
    case 0x102: return {Mnemonic::kFCHK, Kind::kSpecial};
    case 0x104: return {Mnemonic::kF2F, Kind::kSpecial};
    case 0x105: return {Mnemonic::kF2I, Kind::kSpecial};
    case 0x106: return {Mnemonic::kI2F, Kind::kSpecial};
    case 0x107: return {Mnemonic::kFRND, Kind::kSpecial};
    case 0x108: return {Mnemonic::kMUFU, Kind::kSpecial};
    case 0x109: return {Mnemonic::kPOPC, Kind::kSpecial};
    case 0x037: return {Mnemonic::kIMMA, Kind::kMma};
    case 0x03c: return {Mnemonic::kHMMA, Kind::kMma};
    case 0x03d: return {Mnemonic::kBMMA, Kind::kMma};
    case 0x03f: return {Mnemonic::kDMMA, Kind::kMma};
    case 0x07a: return {Mnemonic::kQMMA, Kind::kMma};
    case 0x1f0: return {Mnemonic::kHGMMA, Kind::kWarpgroupMma};
    case 0x1f1: return {Mnemonic::kIGMMA, Kind::kWarpgroupMma};
    case 0x1f2: return {Mnemonic::kBGMMA, Kind::kWarpgroupMma};
    case 0x1f3: return {Mnemonic::kQGMMA, Kind::kWarpgroupMma};
    case 0x11d: return {Mnemonic::kBAR, Kind::kBarrier};
    case 0x1c7: return {Mnemonic::kUCGABAR, Kind::kBarrier};
    case 0x11a: return {Mnemonic::kDEPBAR, Kind::kScoreboardWait};
    case 0x147: return {Mnemonic::kBRA, Kind::kBranch};
    case 0x149: return {Mnemonic::kBRX, Kind::kJumpTable};
    case 0x158: return {Mnemonic::kBRXU, Kind::kJumpTable};
    case 0x143: return {Mnemonic::kCALL, Kind::kCall};
    case 0x144: return {Mnemonic::kCALL, Kind::kCall};
    case 0x150: return {Mnemonic::kRET, Kind::kReturn};
    case 0x14d: return {Mnemonic::kEXIT, Kind::kExit};
    case 0x002: return {Mnemonic::kMOV, Kind::kOther};
    case 0x003: return {Mnemonic::kP2R, Kind::kOther};
    case 0x004: return {Mnemonic::kR2P, Kind::kOther};
    case 0x005: return {Mnemonic::kCS2R, Kind::kOther};
    case 0x006: return {Mnemonic::kVOTE, Kind::kOther};
    case 0x007: return {Mnemonic::kSEL, Kind::kOther};
    case 0x008: return {Mnemonic::kFSEL, Kind::kOther};
    case 0x009: return {Mnemonic::kFMNMX, Kind::kOther};
    case 0x00a: return {Mnemonic::kFSET, Kind::kOther};
    case 0x00b: return {Mnemonic::kFSETP, Kind::kOther};
    case 0x00c: return {Mnemonic::kISETP, Kind::kOther};
    case 0x00f: return {Mnemonic::kVIMNMX3, Kind::kOther};
    case 0x010: return {Mnemonic::kIADD3, Kind::kOther};
    case 0x011: return {Mnemonic::kLEA, Kind::kOther};
    case 0x012: return {Mnemonic::kLOP3, Kind::kOther};
    case 0x013: return {Mnemonic::kIABS, Kind::kOther};
    case 0x016: return {Mnemonic::kPRMT, Kind::kOther};
    case 0x017: return {Mnemonic::kIMNMX, Kind::kOther};
    case 0x019: return {Mnemonic::kSHF, Kind::kOther};
    case 0x01a: return {Mnemonic::kSGXT, Kind::kOther};
    case 0x01b: return {Mnemonic::kBMSK, Kind::kOther};
    case 0x01c: return {Mnemonic::kPLOP3, Kind::kOther};
    case 0x020: return {Mnemonic::kFMUL, Kind::kOther};
    case 0x021: return {Mnemonic::kFADD, Kind::kOther};
    case 0x023: return {Mnemonic::kFFMA, Kind::kOther};
    case 0x024: return {Mnemonic::kIMAD, Kind::kOther};
    case 0x025: return {Mnemonic::kIMAD, Kind::kOther};
    case 0x026: return {Mnemonic::kIDP, Kind::kOther};
    case 0x027: return {Mnemonic::kIMAD, Kind::kOther};
    case 0x02d: return {Mnemonic::kPREEXIT, Kind::kOther};
    case 0x02e: return {Mnemonic::kACQBULK, Kind::kOther};
    case 0x02f: return {Mnemonic::kELECT, Kind::kOther};
    case 0x030: return {Mnemonic::kHADD2, Kind::kOther};
    case 0x031: return {Mnemonic::kHFMA2, Kind::kOther};
    case 0x032: return {Mnemonic::kHMUL2, Kind::kOther};
    case 0x033: return {Mnemonic::kHSET2, Kind::kOther};
    case 0x034: return {Mnemonic::kHSETP2, Kind::kOther};
    case 0x035: return {Mnemonic::kHFMA2, Kind::kOther};
    case 0x036: return {Mnemonic::kVIADD, Kind::kOther};
    case 0x039: return {Mnemonic::kI2IP, Kind::kOther};
    case 0x03e: return {Mnemonic::kF2FP, Kind::kOther};
    case 0x040: return {Mnemonic::kHMNMX2, Kind::kOther};
    case 0x045: return {Mnemonic::kI2FP, Kind::kOther};
    case 0x046: return {Mnemonic::kVIADDMNMX, Kind::kOther};
    case 0x048: return {Mnemonic::kVIMNMX, Kind::kOther};
    case 0x049: return {Mnemonic::kFFMA2, Kind::kOther};
    case 0x04a: return {Mnemonic::kFMUL2, Kind::kOther};
    case 0x04b: return {Mnemonic::kFADD2, Kind::kOther};
    case 0x082: return {Mnemonic::kUMOV, Kind::kOther};
    case 0x086: return {Mnemonic::kVOTEU, Kind::kOther};
    case 0x087: return {Mnemonic::kUSEL, Kind::kOther};
    case 0x08c: return {Mnemonic::kUISETP, Kind::kOther};
    case 0x090: return {Mnemonic::kUIADD3, Kind::kOther};
    case 0x091: return {Mnemonic::kULEA, Kind::kOther};
    case 0x092: return {Mnemonic::kULOP3, Kind::kOther};
    case 0x096: return {Mnemonic::kUPRMT, Kind::kOther};
    case 0x097: return {Mnemonic::kUIADD3, Kind::kOther};
    case 0x099: return {Mnemonic::kUSHF, Kind::kOther};
    case 0x09a: return {Mnemonic::kUSGXT, Kind::kOther};
    case 0x09b: return {Mnemonic::kUBMSK, Kind::kOther};
    case 0x09c: return {Mnemonic::kUPLOP3, Kind::kOther};
    case 0x0a4: return {Mnemonic::kUIMAD, Kind::kOther};
    case 0x0a5: return {Mnemonic::kUIMAD, Kind::kOther};
    case 0x0b9: return {Mnemonic::kULDC, Kind::kOther};
    case 0x0bb: return {Mnemonic::kULDC, Kind::kOther};
    case 0x0bd: return {Mnemonic::kUFLO, Kind::kOther};
    case 0x0be: return {Mnemonic::kUBREV, Kind::kOther};
    case 0x0bf: return {Mnemonic::kUPOPC, Kind::kOther};
    case 0x0ca: return {Mnemonic::kR2UR, Kind::kOther};
    case 0x0cb: return {Mnemonic::kCS2UR, Kind::kOther};
    case 0x0cc: return {Mnemonic::kCREDUX, Kind::kOther};
    case 0x118: return {Mnemonic::kNOP, Kind::kOther};
    case 0x119: return {Mnemonic::kS2R, Kind::kOther};
    case 0x11b: return {Mnemonic::kENDCOLLECTIVE, Kind::kOther};
    case 0x11c: return {Mnemonic::kB2R, Kind::kOther};
    case 0x141: return {Mnemonic::kBSYNC, Kind::kOther};
    case 0x142: return {Mnemonic::kBREAK, Kind::kOther};
    case 0x145: return {Mnemonic::kBSSY, Kind::kOther};
    case 0x146: return {Mnemonic::kYIELD, Kind::kOther};
    case 0x148: return {Mnemonic::kWARPSYNC, Kind::kOther};
    case 0x14e: return {Mnemonic::kLEPC, Kind::kOther};
    case 0x155: return {Mnemonic::kBMOV, Kind::kOther};
    case 0x156: return {Mnemonic::kBMOV, Kind::kOther};
    case 0x15c: return {Mnemonic::kBPT, Kind::kOther};
    case 0x15d: return {Mnemonic::kNANOSLEEP, Kind::kOther};
    case 0x189: return {Mnemonic::kSHFL, Kind::kOther};
    case 0x18f: return {Mnemonic::kCCTL, Kind::kOther};
    case 0x192: return {Mnemonic::kMEMBAR, Kind::kOther};
    case 0x1a1: return {Mnemonic::kMATCH, Kind::kOther};
    case 0x1a7: return {Mnemonic::kSYNCS, Kind::kOther};
    case 0x1aa: return {Mnemonic::kQSPC, Kind::kOther};
    case 0x1ab: return {Mnemonic::kERRBAR, Kind::kOther};
    case 0x1b0: return {Mnemonic::kARRIVES, Kind::kOther};
    case 0x1b2: return {Mnemonic::kSYNCS, Kind::kOther};
    case 0x1c2: return {Mnemonic::kR2UR, Kind::kOther};
    case 0x1c3: return {Mnemonic::kS2UR, Kind::kOther};
    case 0x1c4: return {Mnemonic::kREDUX, Kind::kOther};
    case 0x1c5: return {Mnemonic::kWARPGROUP, Kind::kOther};
    case 0x1c6: return {Mnemonic::kFENCE, Kind::kOther};
    case 0x1c8: return {Mnemonic::kUSETMAXREG, Kind::kOther};
  }
  return {Mnemonic::kUnknown, Kind::kOther};
}

}  // namespace hotwarp::sass
