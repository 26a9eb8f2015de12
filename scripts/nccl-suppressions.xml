<?xml version="1.0" encoding="utf-8"?>
<!-- For memcheck.sh: NCCL probes its kernels with calls that fail. -->
<ComputeSanitizerOutput>
  <record>
    <kind>Api</kind>
    <what>
      <api>cudaFuncGetAttributes</api>
      <error>cudaErrorNoKernelImageForDevice</error>
    </what>
    <hostStack>
      <frame><module>.*libcuda.*</module></frame>
      <frame><module>.*libnccl.*</module></frame>
    </hostStack>
  </record>
</ComputeSanitizerOutput>
