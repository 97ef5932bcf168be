#pragma once

#include "arguments.h"

namespace ebro::cli {

Status RunCreate(const Arguments& arguments);
Status RunWrite(const Arguments& arguments);
Status RunDelete(const Arguments& arguments);
Status RunUpdate(const Arguments& arguments);
Status RunMerge(const Arguments& arguments);
Status RunApplyChanges(const Arguments& arguments);
Status RunAlter(const Arguments& arguments);
Status RunFollow(const Arguments& arguments);

Status RunRead(const Arguments& arguments);
Status RunChanges(const Arguments& arguments);
Status RunCount(const Arguments& arguments);
Status RunSchema(const Arguments& arguments);
Status RunHistory(const Arguments& arguments);
Status RunFiles(const Arguments& arguments);

Status RunNamespaces(const Arguments& arguments);
Status RunTables(const Arguments& arguments);
Status RunCreateNamespace(const Arguments& arguments);
Status RunDropNamespace(const Arguments& arguments);
Status RunDropTable(const Arguments& arguments);

Status RunOptimize(const Arguments& arguments);
Status RunPurge(const Arguments& arguments);
Status RunVacuum(const Arguments& arguments);
Status RunCheckpoint(const Arguments& arguments);
Status RunCleanLog(const Arguments& arguments);
Status RunCompactLog(const Arguments& arguments);
Status RunDropFeature(const Arguments& arguments);
Status RunRestore(const Arguments& arguments);
Status RunRevert(const Arguments& arguments);
Status RunClone(const Arguments& arguments);
Status RunConvert(const Arguments& arguments);
Status RunDiff(const Arguments& arguments);
Status RunExplain(const Arguments& arguments);
Status RunDoctor(const Arguments& arguments);
Status RunVerify(const Arguments& arguments);

}  // namespace ebro::cli
