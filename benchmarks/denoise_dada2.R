# DADA2 as its tutorial runs it. Arguments: a folder of NAME_R1.fastq.gz and NAME_R2.fastq.gz whose
# reads start with 20 bases of primer, and a folder for the result.
suppressMessages(library(dada2))
arguments <- commandArgs(TRUE)
first <- sort(list.files(arguments[1], "_R1", full.names = TRUE))
names(first) <- sub("_R1.*", "", basename(first))
raw <- list(first, sub("_R1", "_R2", first))
filtered <- lapply(raw, function(files) setNames(file.path(arguments[2], basename(files)), names(first)))
invisible(filterAndTrim(raw[[1]], filtered[[1]], raw[[2]], filtered[[2]], trimLeft = 20, maxEE = 2, rm.phix = FALSE))
denoised <- lapply(filtered, function(files) dada(files, learnErrors(files, nbases = 1e7), verbose = FALSE))
merged <- mergePairs(denoised[[1]], filtered[[1]], denoised[[2]], filtered[[2]])
table <- removeBimeraDenovo(makeSequenceTable(merged))
write.csv(table, file.path(arguments[2], "seqtab.csv"))
