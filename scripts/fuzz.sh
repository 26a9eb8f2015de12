#!/usr/bin/env bash
# Fuzzes the readers of ENTITY, safetensors, IDX, .npy and CSV files, under ASan and UBSan.
# Run scripts/build.sh first. Findings are saved in build/fuzz/.
#
# usage: scripts/fuzz.sh [LIBFUZZER_FLAG...]    without flags, a short run from a fixed seed
set -euo pipefail
cd "$(dirname "$0")/.."
(($# > 0)) || set -- -seed=1 -runs=5000

scripts/install.sh clang libclang-rt-dev
folder=build/fuzz
cmake -S tests/fuzz -B $folder -G Ninja -DCMAKE_CXX_COMPILER=clang++
cmake --build $folder

seeds=$folder/seeds
rm -rf $seeds
mkdir -p $seeds/{entity,safetensors,idx,npy,table}
cp tests/fixtures/welvet/{,unsupported/}*.entity $seeds/entity
cp tests/fixtures/{fields,safetensors}/*.safetensors $seeds/safetensors
cp tests/fixtures/npy/*.npy $seeds/npy
gzip --keep --no-name $seeds/npy/flags.npy
printf '\x08\x01\0\0\0\x02\x01\x00' >$seeds/idx/labels
printf '\x0D\x03\0\0\0\x01\0\0\0\x01\0\0\0\x02\x3F\x80\0\0\x40\0\0\0' >$seeds/idx/floats
cat <(printf '\0\0') $seeds/idx/labels | gzip --no-name >$seeds/idx/labels.gz
printf 'id,x,"a ""b""",churn\n1,1.5,Köln,yes\n2,"1,234.5",KÖLN,no\n3,NA,,no\n4,(€2),b,Yes\n' >$seeds/table/commas
printf 'sep=;\r\nTitle\r\n\r\n1,5;2 %%;31.01.2024;7\r\n1.234;3%%;1 Jan 24;8,5\r\n2;0;;9\r\nTotal;;;' >$seeds/table/semicolons
printf 'when area count\n31/01/2024 "5 to 9" 0\n1/2/2024 7 3\n2024-03 8 9.5\n' >$seeds/table/spaces
cp tests/fixtures/tables/{r-row-names,tsv-literal-quotes,blank-row-shifts-answers}/* $seeds/table
tr , '\t' <$seeds/table/commas | iconv -f UTF-8 -t UTF-16 >$seeds/table/wide
iconv -f UTF-8 -t WINDOWS-1252 $seeds/table/commas | gzip --no-name >$seeds/table/packed
build/bin/tenure train --data $seeds/npy/counting_f2.npy --labels $seeds/npy/counting_f2.npy \
  --hidden 2 --batch-norm --dropout 0.5 --epochs 1 --device cpu --out $seeds/entity/run >/dev/null
build/bin/tenure train --data $seeds/npy/counting_f2.npy --labels $seeds/npy/counting_f2.npy \
  --hidden 2 --activation sine --epochs 1 --device cpu --out $seeds/entity/siren >/dev/null
build/bin/custom_layer $seeds/entity/custom >/dev/null
for model in run siren custom parallel_nested.entity view_3d_seq.entity; do
  build/bin/tenure convert $seeds/entity/$model $seeds/safetensors/$model.safetensors
done

# Older sanitizers cannot cope with the address randomisation of newer kernels.
launcher=()
if setarch -R true 2>/dev/null; then launcher=(setarch -R); fi
# Saves sync their files, which is slow on a disk.
if [[ -w /dev/shm ]]; then export TMPDIR=/dev/shm; fi
for format in entity safetensors idx npy table; do
  echo "Fuzzing $format"
  # The entropic schedule would take most of the time, as there are so many counters.
  "${launcher[@]}" $folder/$format -entropic=0 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
    -malloc_limit_mb=512 -timeout=20 -artifact_prefix=$folder/$format- "$@" $seeds/$format
done
